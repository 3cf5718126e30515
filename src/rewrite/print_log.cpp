#include "rewrite/print_log.hpp"

#include "ptx/format.hpp"

namespace outspan::rewrite {
namespace {

using Kind = Input::Kind;
using Stretch = AccessPrinter::Stretch;

class Recorder {
public:
  Recorder(Listing& listing, AccessPrinter& accesses, const ptx::Print& print)
      : l_(listing), accesses_(accesses), print_(print) {}

  /// Counts as ptx::parse_format does.
  std::string count_arguments(const std::string& format) {
    auto text = accesses_.rest_from(format, print_.parameters, true);
    const auto is_unreadable = l_.compute(1, "setp.eq.u64", text.bytes, 0);
    const auto is_literal = l_.compute(
        1, "setp.lt.u64", l_.compute(64, "sub.u64", format, space_base(ptx::Space::Constant)), 1ULL << 32);
    text.bytes = l_.compute(64, "selp.u64", text.bytes,
                            l_.compute(64, "min.u64", text.bytes, ptx::kLongestField), is_literal);
    const auto count = l_.compute(32, "mov.u32", 0), is_inside = l_.compute(1, "mov.pred", 0);
    for_each_byte(text, true, [&](const std::string& letter, const std::string&) {
      const auto takes = l_.compute(1, "or.pred", is_among(letter, ptx::kConversionTypes),
                                    l_.compute(1, "setp.eq.u32", letter, int{'*'}));
      l_.put("@{} add.u32 {}, {}, 1", l_.compute(1, "and.pred", is_inside, takes), count, count);
      const auto goes_on = l_.compute(1, "and.pred", is_inside, is_among(letter, ptx::kInsideConversion));
      const auto starts = l_.compute(1, "and.pred", l_.compute(1, "not.pred", is_inside),
                                     l_.compute(1, "setp.eq.u32", letter, int{'%'}));
      l_.put("or.pred {}, {}, {}", is_inside, goes_on, starts);
    });
    const auto failure = l_.compute(32, "selp.s32", ptx::kNullFormat, ptx::kUnreadableFormat,
                                    l_.compute(1, "setp.eq.u64", format, 0));
    return l_.compute(32, "selp.s32", failure, l_.compute(32, "min.u32", count, ptx::kMostPrintArguments),
                      is_unreadable);
  }

  void record(const PrintCall& call) {
    const auto done = l_.add_label();
    l_.put("@!{} bra {}", call.is_due, done);
    const auto parts = find_parts(call);
    auto bytes = l_.compute(64, "mov.u64", sizeof(PrintRecord));
    for (const auto& part : parts) bytes = after(bytes, part);
    bytes = rounded_up(bytes, alignof(PrintRecord));

    const auto offset = l_.compute(64, "atom.global.add.u64", "[" + l_.load({Kind::LogCursor}) + "]", bytes);
    l_.put("@{} bra {}", l_.compute(1, "setp.gt.u64", offset, PrintRecord::kLogBytes), done);
    auto place = l_.compute(64, "add.u64", l_.load({Kind::Log}), offset);
    const auto overflows =
        l_.compute(1, "setp.gt.u64", l_.compute(64, "add.u64", offset, bytes), PrintRecord::kLogBytes);
    l_.put("st.global.u32 [{}+{}], {}", place, offsetof(PrintRecord, bytes),
           l_.compute(32, "selp.u32", PrintRecord::kFull, l_.compute(32, "cvt.u32.u64", bytes), overflows));
    l_.put("@{} bra {}", overflows, done);
    l_.put("st.global.u32 [{}+{}], {}", place, offsetof(PrintRecord, print), call.index);
    l_.put("st.global.u64 [{}+{}], {}", place, offsetof(PrintRecord, format), call.format);
    place = l_.compute(64, "add.u64", place, sizeof(PrintRecord));
    for (const auto& part : parts) {
      l_.put("st.global.u32 [{}], {}", place, part.length);
      for_each_byte(part.source, false, [&](const std::string& byte, const std::string& index) {
        l_.put("st.global.u8 [{}+{}], {}", l_.compute(64, "add.u64", place, index), kLengthBytes, byte);
      });
      place = after(place, part);
    }
    l_.put_label(done);
  }

private:
  static constexpr unsigned kLengthBytes = 4;

  struct Part {
    Stretch source;
    std::string length;  ///< As the record has it.
  };

  std::string is_among(const std::string& letter, std::string_view letters) {
    auto found = l_.compute(1, "mov.pred", 0);
    for (const char one : letters)
      found = l_.compute(1, "or.pred", found, l_.compute(1, "setp.eq.u32", letter, int{one}));
    return found;
  }

  std::string rounded_up(const std::string& number, std::uint64_t unit) {
    return l_.compute(64, "and.b64", l_.compute(64, "add.u64", number, unit - 1),
                      -static_cast<std::int64_t>(unit));
  }

  std::string after(const std::string& start, const Part& part) {
    const auto bytes = l_.compute(64, "add.u64", rounded_up(part.source.bytes, kLengthBytes), kLengthBytes);
    return l_.compute(64, "add.u64", start, bytes);
  }

  /// Prints a loop whose body gets the registers of a byte and its index. Returns that of the count.
  std::string for_each_byte(const Stretch& bytes, bool ends_at_zero,
                            const std::function<void(const std::string&, const std::string&)>& body) {
    auto index = l_.compute(64, "mov.u64", 0);
    const auto again = l_.add_label(), done = l_.add_label();
    l_.put_label(again);
    l_.put(R"(.pragma "nounroll")");
    l_.put("@{} bra {}", l_.compute(1, "setp.ge.u64", index, bytes.bytes), done);
    const auto byte = l_.compute(32, "ld.u8", "[" + l_.compute(64, "add.u64", bytes.start, index) + "]");
    if (ends_at_zero) l_.put("@{} bra {}", l_.compute(1, "setp.eq.u32", byte, 0), done);
    body(byte, index);
    l_.put("add.u64 {0}, {0}, 1", index);
    l_.put("bra {}", again);
    l_.put_label(done);
    return index;
  }

  Part part_at(const std::string& logical, std::uint32_t most_bytes, bool is_string) {
    auto source = accesses_.rest_from(logical, print_.parameters);
    const auto is_unreadable = l_.compute(1, "setp.eq.u64", source.bytes, 0);
    source.bytes = l_.compute(64, "min.u64", source.bytes, most_bytes);
    if (is_string) source.bytes = for_each_byte(source, true, [](const auto&, const auto&) {});
    return {source, l_.compute(32, "selp.u32", PrintRecord::kUnreadable,
                               l_.compute(32, "cvt.u32.u64", source.bytes), is_unreadable)};
  }

  std::vector<Part> find_parts(const PrintCall& call) {
    std::vector<Part> parts;
    if (print_.argument_bytes > 0) parts.push_back(part_at(call.arguments, print_.argument_bytes, false));
    if (!print_.has_literal_format) parts.push_back(part_at(call.format, ptx::kLongestField, true));
    for (const auto [offset, most_bytes] : print_.strings) {
      const auto arguments = parts.front().source;
      const auto is_aligned = l_.compute(1, "setp.eq.u64", l_.compute(64, "and.b64", arguments.start, 7), 0);
      const auto is_there = l_.compute(1, "setp.ge.u64", arguments.bytes, offset + sizeof(std::uint64_t));
      const auto pointer = l_.compute(64, "mov.u64", 0);
      l_.put("@{} ld.u64 {}, [{}+{}]", l_.compute(1, "and.pred", is_aligned, is_there), pointer,
             arguments.start, offset);
      parts.push_back(part_at(pointer, most_bytes, true));
    }
    return parts;
  }

  Listing& l_;
  AccessPrinter& accesses_;
  const ptx::Print& print_;
};

}  // namespace

std::string record_print(Listing& listing, AccessPrinter& accesses, const ptx::Program& model,
                         const PrintCall& call) {
  Recorder recorder(listing, accesses, model.prints.at(call.index));
  recorder.record(call);
  return call.needs_result ? recorder.count_arguments(call.format) : "";
}

}  // namespace outspan::rewrite
