#include "runtime/io/npy.h"

#include "tests/support/checks.h"
#include "tests/support/graphs.h"
#include "tests/support/temporary_folder.h"

namespace knap::test {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::string npy(const std::string& type, const std::string& shape, const std::string& payload,
                bool by_columns = false, char version = 1) {
  const std::string header = "{'descr': '" + type +
                             "', 'fortran_order': " + (by_columns ? "True" : "False") +
                             ", 'shape': " + shape + ", }\n";
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + payload;
}

io::Array parse(const std::string& file) { return io::parse_npy(std::as_bytes(std::span(file))); }

TEST(Npy, ReadsEitherByteOrderAndEveryVersion) {
  for (const char version : {1, 2, 3}) {
    EXPECT_THAT(values_of<int32_t>(parse(npy("<i4", "(2,)", "\1\0\0\0\0\1\0\0"s, false, version))),
                ElementsAre(1, 256));
  }
  const io::Array scalar = parse(npy(">f4", "()", "\x3f\xc0\0\0"s));
  EXPECT_EQ(scalar.type.shape.rank(), 0);
  EXPECT_THAT(values_of<float>(scalar), ElementsAre(1.5F));
  EXPECT_EQ(to_text(parse(npy("<f8", "(0, 3)", "")).type.shape), "0x3");
}

TEST(Npy, TurnsColumnsIntoRows) {
  EXPECT_THAT(values_of<uint8_t>(parse(npy("|u1", "(2, 3)", "\1\4\2\5\3\6", true))),
              ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(Npy, RefusesWhatIsDamagedOrNoNumber) {
  const std::string file = npy("|u1", "(2, 3)", "abcdef");
  for (size_t size = 0; size < file.size(); ++size)
    EXPECT_THROW(parse(file.substr(0, size)), Error) << size;
  EXPECT_THAT([&] { parse(file + "g"); }, fails_with("damaged"));
  EXPECT_THAT([] { parse("PK\3\4 an archive of arrays"); }, fails_with("not a .npy file"));
  EXPECT_THAT([] { parse(npy("|O", "(1,)", "x")); }, fails_with("'|O' is not a plain number"));
  for (const char* shape : {"(-1,)", "(x,)", "(4294967296, 4294967296)", "1"})
    EXPECT_THROW(parse(npy("|u1", shape, "")), Error) << shape;
}

TEST(Npy, ReadsItsHeaderAsPythonWould) {
  const auto with_header = [](const std::string& header, char version = 1) {
    return parse("\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) + '\0' + header +
                 "\1\3\2\4");
  };
  EXPECT_THAT(
      values_of<uint8_t>(with_header(R"({"shape":(2,2) , "descr":"|u1","fortran_order":True})")),
      ElementsAre(1, 2, 3, 4));
  for (const char* header : {"{'descr': '|u1', 'fortran_order': 1, 'shape': (2, 2)}",
                             "{'descr': '|u1', 'fortran_order': False, 'shape': (2 2)}",
                             "{'descr': '|u1', 'fortran_order': False, 'shape': (2, 2), 'a': 1}",
                             "{'descr': '|u1', 'shape': (2, 2)}"})
    EXPECT_THAT([&] { with_header(header); }, fails_with("damaged")) << header;
  EXPECT_THAT([&] { with_header("{'descr': [('<f4', '>i4')], 'fortran_order': False}"); },
              fails_with("records"));
  EXPECT_THAT([] { parse(npy("!f4", "()", "abcd")); }, fails_with("'!f4'"));
  EXPECT_THAT([&] { with_header("{}", 4); }, fails_with("format 4"));
}

TEST(Npy, AConversionNeitherOverflowsNorDropsLowBits) {
  EXPECT_THAT([] { io::converted(array_of<float>({1}, {70000}), Type::F16); },
              fails_with("do not all fit float16"));
  EXPECT_NO_THROW(io::converted(array_of<float>({3}, {INFINITY, NAN, 1e-30F}), Type::F16));
  EXPECT_THAT([] { io::converted(array_of<int64_t>({1}, {(int64_t{1} << 53) + 1}), Type::F64); },
              fails_with("do not all fit float64"));
}

TEST(Npy, ReadsBackWhatItWrote) {
  const TemporaryFolder folder;
  const std::vector<float> values = Random(1).reals(24);
  io::write_npy(folder.path("a.npy"), array_of({2, 3, 4}, values).view());
  const io::Array read = io::read_npy(folder.path("a.npy"));
  EXPECT_EQ(to_text(read.type.shape), "2x3x4");
  EXPECT_EQ(values_of<float>(read), values);
}

TEST(Npy, AnInputIsConvertedOnlyWithoutLoss) {
  const TemporaryFolder folder;
  const std::string path = folder.write("a.npy", npy("|i1", "(2,)", "\7\xff"));
  const auto read_as = [&](Type type, const Shape& shape) {
    return io::read_input(path, {.name = "x", .type = type, .shape = shape.vector()});
  };
  EXPECT_THAT(values_of<float>(read_as(Type::F32, {1, 2})), ElementsAre(7, -1));
  EXPECT_THAT([&] { read_as(Type::U8, {2}); }, fails_with("a.npy"));
  EXPECT_THAT([&] { read_as(Type::I8, {2, 1}); }, fails_with("--input-shape"));
}

}  // namespace
}  // namespace knap::test
