# Reads readelf's symbols of `library`. Writes assembly and a version script that define each in its
# newest version within the limits.
function number(version, parts) {
  split(version, parts, ".")
  return parts[1] * 10000 + parts[2] * 100 + parts[3]
}

# glibc 2.32 and 2.34 took in other libraries. An old loader looks only where a symbol was then.
function home_of(name) {
  if (library != "libc.so.6" || !(name in moved) || name == "__libc_start_main") return library
  if (name ~ /^(__)?(pthread|sem)_/) return "libpthread.so.0"
  return name ~ /^dl/ ? "libdl.so.2" : ""
}

BEGIN {
  limit["GLIBC"] = number("2.27")
  limit["GLIBCXX"] = number("3.4.24")
  limit["CXXABI"] = number("1.3.11")
  limit["CXXABI_ARM"] = number("1.3.3")
}

$7 ~ /^[0-9]+$/ && split($8, symbol, /@+/) == 2 && match(symbol[2], /_[0-9.]+$/) {
  name = symbol[1]
  family = substr(symbol[2], 1, RSTART - 1)
  age = number(substr(symbol[2], RSTART + 1))
  if (symbol[2] ~ /^GLIBC_2\.3[24]$/) moved[name] = 1
  if (age <= limit[family] && age > newest[name]) {
    newest[name] = age
    version[name] = symbol[2]
    kind[name] = $4
    size[name] = $3
  }
}

END {
  for (name in version) {
    home = home_of(name)
    if (home == "") continue
    section = kind[name] == "TLS" ? ".section .tbss" : kind[name] == "OBJECT" ? ".data" : ".text"
    type = kind[name] == "TLS" ? "tls_object" : kind[name] == "OBJECT" ? "object" : "function"
    printf "%s\n.globl %s\n.type %s, %%%s\n%s: .zero 8\n", section, name, name, type, name >(home ".s")
    # A program copies as many bytes of the data that it names.
    if (type == "object") printf ".size %s, %s\n", name, size[name] >(home ".s")
    names[home, version[name]] = names[home, version[name]] name ";\n"
  }
  for (key in names) {
    split(key, place, SUBSEP)
    print place[2] " {\n" names[key] "};" >(place[1] ".map")
  }
}
