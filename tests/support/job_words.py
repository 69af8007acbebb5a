"""The command words of a job folder, to read and to damage."""

import json
import shutil

import numpy as np

WORD = np.dtype([("offset", "<u2"), ("value", "<u4"), ("target", "<u2")])


def write_job(folder, buffers, tasks, output, **more):
    """`buffers` maps an address to its bytes, or to a count of zeros."""
    entries = []
    for address, content in buffers.items():
        if isinstance(content, int):
            entries.append({"address": address, "size": content})
        else:
            (folder / f"{address}.bin").write_bytes(content)
            entries.append({"address": address, "size": len(content), "file": f"{address}.bin"})
    job = {"buffers": entries, "tasks": tasks, "output": output, **more}
    (folder / "job.json").write_text(json.dumps(job))


def captured_words(capture):
    lines = (capture / "regcmd.hex").read_text().split()
    return np.array([int(line, 16) for line in lines], "<u8").view(WORD)


def registers_of(words):
    return [(int(word["offset"]), int(word["value"])) for word in words if word["offset"] > 0x100]


class Job:
    def __init__(self, folder):
        self.folder = folder
        self.json = json.loads((folder / "job.json").read_text())

    @classmethod
    def copy(cls, source, folder):
        shutil.copytree(source, folder, copy_function=shutil.copyfile)
        folder.chmod(0o755)
        return cls(folder)

    def memory(self, address, dtype, count):
        """Writes to it reach the file."""
        (buffer,) = (b for b in self.json["buffers"] if 0 <= address - b["address"] < b["size"])
        start = address - buffer["address"]
        return np.memmap(self.folder / buffer["file"], dtype, "r+", start, (count,))

    def words(self, task=0):
        entry = self.json["tasks"][task]
        return self.memory(entry["address"], WORD, entry["words"])

    def set(self, values, task=0):
        words = self.words(task)
        for offset, value in values.items():
            assert offset in words["offset"]
            words["value"][words["offset"] == offset] = value

    def move(self, offset, to):
        """The write to one register goes to another of its block."""
        words = self.words()
        words["offset"][words["offset"] == offset] = to

    def save(self):
        (self.folder / "job.json").write_text(json.dumps(self.json))
