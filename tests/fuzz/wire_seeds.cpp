// Prints what the wire fuzzer starts from: one input a line, in hexadecimal.
#include <fmt/ranges.h>

#include "window/envelope.hpp"
#include "wire/messages.hpp"
#include "wire_fuzzer.hpp"

namespace outspan::wire {
namespace {

void print(Reader reader, const Bytes& bytes) {
  fmt::print("{:02x}{:02x}\n", raw(reader), fmt::join(bytes, ""));
}

void print_step(const step::Action& action) {
  print(Reader::Order,
        encode(Order{Step{.after = {StepId{3}}, .action = action, .levels = {{.device = 1}}}}));
}

template <class... Actions>
void print_each_step(const std::variant<Actions...>& /*action*/) {
  (print_step(Actions{}), ...);
}

template <class... Orders>
void print_each_order(const std::variant<Orders...>& /*order*/) {
  (print(Reader::Order, encode(Order{Orders{}})), ...);
}

void print_messages() {
  const Failure failure{ErrorKind::Kernel, "trap"};
  print(Reader::Hello, encode(Hello{.names = {"a:1", "b:2"}, .context_key = Key{}}));
  print(Reader::Welcome, encode(Welcome{.refusal = failure, .devices = {{.name = "cpu", .peers = {1}}}}));
  print(Reader::Report, encode(Report{.failure = failure,
                                      .key = {1},
                                      .entries = {{"k", std::vector<ParameterSlot>(2)}},
                                      .extremes = {{}},
                                      .failed_calls = {{1, failure}}}));
  print_each_order(Order{});
  print_each_step(step::Action{});
  const step::Part part{.strips = {{0, 8, 64, 2}}};
  const step::Run run{.launch = {.parameters = {1, 2}, .arrays = {{}}},
                      .sites = {{.place = step::Place{}}},
                      .variant = {.sites = {{}}}};
  print_step(step::Fetch{.part = part, .window = {.exposure = StepId{1}, .key = {5}}});
  print_step(step::Reserve{{part}});
  print_step(step::AddKernel{.image = {.name = "k", .is_pointer = {true}, .labels = {"x"}, .slots = {{}}}});
  print_step(step::OpenInput{.layout = {.type = {.reversals = {{}}}, .shape = {2, 3}}});
  print_step(step::Chain{{run}, {0}, {1, 2}});
}

void print_streams() {
  using Direction = window::Transfer::Direction;
  const std::vector<window::Place> places{{1, 0, 10, 2, 2}, {1, 996, 0, 4}};
  print(Reader::Request, window::request(Direction::Get, places).head);
  print(Reader::Request, window::request(Direction::Put, places, 8).head);
  print(Reader::Envelope,
        Encoder()(window::Envelope{.place = places.back(), .sender = window::Neighbour{}}).take());

  const std::string_view text = "outspan " OUTSPAN_VERSION;
  Encoder frames;
  frames(static_cast<std::uint32_t>(sizeof(Key) + text.size()), Key{9}).append(text.data(), text.size());
  auto greeting_and_proof = frames(std::uint32_t{sizeof(Key)}, Key{}).take();
  print(Reader::Frames, greeting_and_proof);
  print(Reader::Handshake, greeting_and_proof);
  greeting_and_proof.push_back(0);
  print(Reader::Handshake, greeting_and_proof);
  print(Reader::SealedFrames, Bytes(100));
}

}  // namespace
}  // namespace outspan::wire

int main() try {
  outspan::wire::print_messages();
  outspan::wire::print_streams();
} catch (...) {
  return 1;
}
