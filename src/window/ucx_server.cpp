#include "window/ucx_server.hpp"

namespace outspan::window {

/// If a reply cannot be sent, whoever asked has gone.
void UcxServer::answer(const Envelope& asked, MessageView message, ucp_ep_h sender, UcxMessenger& messenger) {
  Envelope reply{.kind = asked.kind, .is_reply = true, .asked = asked.asked, .ticket = asked.ticket};
  switch (asked.kind) {
    case Envelope::Kind::Request:
      return windows_.serve(message,
                            [&](Message answer) { messenger.send(sender, reply, std::move(answer)); });
    case Envelope::Kind::Greeting:
      // Nobody on the network may have this process read another one.
      if (asked.sender && medium_of(sender) == Medium::SharedMemory && asked.sender->is_readable()) {
        neighbours_[asked.sender->stamp] = *asked.sender;
        reply.sender = self_;
      }
      break;
    case Envelope::Kind::Locate:
      reply.answer = windows_.use(
          asked.place, [&](std::byte* start) { reply.address = reinterpret_cast<std::uintptr_t>(start); });
      break;
    case Envelope::Kind::Pull: reply.answer = pull(asked); break;
  }
  messenger.send(sender, reply);
}

/// No process writes to another's memory, so one that is lost cannot do so late.
Answer UcxServer::pull(const Envelope& asked) {
  const auto neighbour = asked.sender ? neighbours_.find(asked.sender->stamp) : neighbours_.end();
  if (neighbour == neighbours_.end()) return Answer::Unreadable;
  bool has_read = false;
  const auto answer = windows_.use(asked.place, [&](std::byte* start) {
    has_read = neighbour->second.read(asked.address, {start, asked.place.width});
  });
  return answer == Answer::Done && !has_read ? Answer::Unreadable : answer;
}

}  // namespace outspan::window
