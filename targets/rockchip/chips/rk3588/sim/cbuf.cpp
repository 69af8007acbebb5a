#include "targets/rockchip/chips/rk3588/sim/cbuf.h"

#include <bit>

namespace knap::rk3588::sim {
namespace {

constexpr int64_t kBanks = 12;
constexpr int64_t kBankBytes = 32768;
constexpr int64_t kEntryBytes = 64;

void check_image(Task& task, const Convolution& conv, int64_t entries, int64_t banks) {
  expect(entries >= conv.x.input * conv.y.input, "erratum W2: DATA_ENTRIES is ", entries,
         " for a packed image of ", conv.x.input * conv.y.input, " pixels");
  const int64_t pixel_bytes =
      int64_t{std::bit_ceil(static_cast<unsigned>(conv.image_channels))} * bytes_of(conv.precision);
  const int64_t bytes =
      round_up(conv.x.input, lanes_of(conv.precision)) * conv.y.input * pixel_bytes;
  expect(bytes <= banks * kBankBytes, "erratum W1: the packed image does not fit ", banks,
         " data banks");
  if (4 * bytes > banks * kBankBytes)
    task.doubt("the packed image fills more of its banks than the vendor's quarter");
}

void check_input(Task& task, const Convolution& conv, int64_t banks) {
  const int64_t entries = task.whole(cna::CBUF_CON1::DATA_ENTRIES);
  if (conv.image_channels != 0) return check_image(task, conv, entries, banks);
  const int64_t atoms = conv.atoms() + (conv.atoms() % 4 == 3 ? 1 : 0);
  const int64_t needed = divide_up(conv.x.input * atoms * kAtomBytes, kEntryBytes);
  expect(entries >= needed, "erratum W13: DATA_ENTRIES is ", entries, ", but a row takes ", needed);
  if (entries > needed) task.doubt("DATA_ENTRIES is larger than a row");
  expect(conv.y.input * entries * kEntryBytes <= banks * kBankBytes, "erratum W1: ", conv.y.input,
         " rows of ", entries, " entries do not fit ", banks, " data banks");
}

void check_streaming(Task& task, const Convolution& conv, int64_t banks) {
  const int64_t group_bytes = conv.taps() * conv.weight_channels * bytes_of(conv.precision) *
                              (conv.depthwise ? 1 : conv.group());
  const int64_t needed = divide_up(group_bytes, kBankBytes) + 1;
  if (banks < needed) {
    // The vendor drops the spare bank when a large group barely reaches into its last one.
    const bool like_vendor = banks >= 6 && banks * kBankBytes - group_bytes >= kBankBytes * 3 / 4;
    expect(like_vendor, "erratum H5: the streamed weights need ", needed, " banks, not ", banks);
    task.doubt("erratum H5: the streamed weights have no spare bank, which only the vendor dares");
  }
  expect(!task.on(cna::CBUF_CON0::FC_DATA_BANK),
         "erratum H5: streamed weights need FC_DATA_BANK to be 0");
  expect(!task.on(cna::CBUF_CON0::WEIGHT_REUSE), "WEIGHT_REUSE is set with streamed weights");
  // The vendor goes down to about half of the rows.
  const int64_t grains = task[cna::CONV_CON2::FEATURE_GRAINS];
  expect(4 * grains >= conv.y.input, "erratum W12: FEATURE_GRAINS is ", grains, " for ",
         conv.y.input, " rows while weights are streamed");
  if (2 * grains < conv.y.input)
    task.doubt("erratum W12: FEATURE_GRAINS is below half of the rows while weights are streamed");
}

std::vector<std::byte> fetch(Task& task, const Layout& layout, const char* what) {
  const auto surfaces = task.read(layout, what);
  std::vector<std::byte> bytes(layout.surfaces.size() * layout.rows * layout.row_bytes);
  std::byte* to = bytes.data();
  for (int64_t surface = 0; surface < std::ssize(layout.surfaces); ++surface) {
    for (int64_t y = 0; y < layout.rows; ++y)
      to = std::copy_n(surfaces.row(surface, y), layout.row_bytes, to);
  }
  return bytes;
}

}  // namespace

void Cbuf::load(Task& task, const Convolution& conv) {
  const int64_t data_banks = task[cna::CBUF_CON0::DATA_BANK];
  const int64_t weight_banks = task[cna::CBUF_CON0::WEIGHT_BANK];
  expect(data_banks > 0 && weight_banks > 0 && data_banks + weight_banks <= kBanks, data_banks,
         " data banks and ", weight_banks, " weight banks are no split of the chip's ", kBanks);
  check_input(task, conv, data_banks);
  if (conv.weight_bytes > weight_banks * kBankBytes) check_streaming(task, conv, weight_banks);

  auto input = fetch(task, conv.input, "the input");
  auto weights = fetch(task, {{conv.weight_address}, 1, conv.weight_bytes}, "the weights");
  const bool same_split = data_banks == data_banks_ && weight_banks == weight_banks_;
  expect(!task.on(cna::CBUF_CON0::DATA_REUSE) || (same_split && input == input_),
         "DATA_REUSE is set, but the task before left no such input in these banks");
  expect(!task.on(cna::CBUF_CON0::WEIGHT_REUSE) || (same_split && weights == weights_),
         "WEIGHT_REUSE is set, but the task before left no such weights in these banks");
  input_ = std::move(input);
  weights_ = std::move(weights);
  data_banks_ = data_banks;
  weight_banks_ = weight_banks;
}

}  // namespace knap::rk3588::sim
