#include "quantize/samples/sample_list.h"

#include "tests/support/checks.h"
#include "tests/support/temporary_folder.h"

namespace knap::test {
namespace {

using quantize::list_samples;
using quantize::SampleList;

TEST(SampleList, AFolderGivesItsVisibleSamplesInOrder) {
  const TemporaryFolder folder;
  for (const char* ignored : {"notes.txt", "._a.jpg", ".cache/d.jpg"}) folder.write(ignored);
  const SampleList expected = {
      {folder.write("a.JPG")}, {folder.write("b.npy")}, {folder.write("more.png/c.png")}};
  EXPECT_EQ(list_samples(folder.path(), 1), expected);
  EXPECT_EQ(list_samples(folder.path("b.npy"), 1), SampleList{expected[1]});
}

TEST(SampleList, AListMayComeFromAnySystem) {
  const TemporaryFolder folder;
  const SampleList expected = {{folder.write("set/my cat.jpg")}, {folder.write("a.png")}};
  for (const std::string& text :
       std::vector<std::string>{"set/my cat.jpg\na.png", "set/my cat.jpg\ra.png\r",
                                "\xef\xbb\xbf# pets\r\n  set\\my cat.jpg \r\n\r\na.png\r\n",
                                "\"set/my cat.jpg\"\n" + folder.path("a.png")}) {
    EXPECT_EQ(list_samples(folder.write("list.txt", text), 1), expected) << text;
  }
}

TEST(SampleList, ALineHasOnePathForEachInput) {
  const TemporaryFolder folder;
  const SampleList expected = {{folder.write("a b.npy"), folder.write("c.npy")}};
  const std::string list = folder.write("list.txt", "# two inputs\n\"a b.npy\" c.npy\n");
  EXPECT_EQ(list_samples(list, 2), expected);
  EXPECT_THAT([&] { list_samples(list, 3); }, fails_with("line 2 has 2 path(s)"));
}

TEST(SampleList, EachMistakeNamesItsCause) {
  const TemporaryFolder folder;
  const auto list = [&](std::string_view text) { list_samples(folder.write("list.txt", text), 1); };
  EXPECT_THAT([&] { list_samples(folder.path(), 1); }, fails_with("holds no pictures"));
  EXPECT_THAT([&] { list_samples(folder.path("typo"), 1); }, fails_with("no such folder"));
  EXPECT_THAT([&] { list(""); }, fails_with("empty"));
  EXPECT_THAT([&] { list("\ngone.jpg\n"); }, fails_with("line 2: there is no file"));
  EXPECT_THAT([&] { list({"\xff\xfex\0", 4}); }, fails_with("not UTF-8"));
}

}  // namespace
}  // namespace knap::test
