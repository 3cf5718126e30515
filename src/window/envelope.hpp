#pragma once
#include "window/link.hpp"
#include "window/neighbour.hpp"

namespace outspan::window {

/// What precedes each of UCX's active messages.
struct Envelope {
  enum class Kind : std::uint8_t {
    Greeting,  ///< Has `sender`. So has the reply, if each may read the other's memory.
    Request,   ///< Encloses a request, and its reply the answer.
    Locate,    ///< Asks for the `address` of `place`.
    Pull,      ///< Has `place` filled from `address` in the memory of `sender`, which has greeted.
  };
  Kind kind = Kind::Greeting;
  bool is_reply = false;
  Answer answer = Answer::Done;
  WorkerId asked{};  ///< As the asking process knows it.
  Ticket ticket = 0;
  Place place;
  std::uint64_t address = 0;
  std::optional<Neighbour> sender;
};

void serialize(auto& archive, Place& it) { archive(it.window, it.begin, it.pitch, it.width, it.rows); }
void serialize(auto& archive, Neighbour& it) { archive(it.process, it.stamp_address, it.stamp); }
void serialize(auto& archive, Envelope& it) {
  archive(it.kind, it.is_reply, it.answer, it.asked, it.ticket, it.place, it.address, it.sender);
}

}  // namespace outspan::window

template <>
inline auto outspan::wire::first_and_last() -> std::pair<window::Envelope::Kind, window::Envelope::Kind> {
  return {window::Envelope::Kind::Greeting, window::Envelope::Kind::Pull};
}
