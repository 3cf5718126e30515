#include "launcher/signals.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>

namespace outspan::launcher {
namespace {

std::atomic<int> write_end = -1;

void note(int number, siginfo_t* details, void*) {
  const int saved = errno;
  const Signal signal{number, details->si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT)};
  [[maybe_unused]] const auto written = write(write_end, &signal, sizeof signal);
  errno = saved;
}

}  // namespace

Signals::Signals() {
  for (const auto* end : {&pipe_.read_end, &pipe_.write_end}) fcntl(end->get(), F_SETFL, O_NONBLOCK);
  write_end = pipe_.write_end.get();
  // SIGPIPE is caught, as a child would inherit that it is ignored.
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGCHLD, SIGPIPE}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN && number != SIGCHLD) continue;
    action.sa_sigaction = note;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(number, &action, nullptr);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    pthread_sigmask(SIG_UNBLOCK, &one, nullptr);
  }
}

Signals::~Signals() { write_end = -1; }

std::vector<Signal> Signals::take() const {
  std::vector<Signal> signals;
  for (Signal signal; read(descriptor(), &signal, sizeof signal) == sizeof signal;) {
    if (signal.number != SIGCHLD && signal.number != SIGPIPE) signals.push_back(signal);
  }
  return signals;
}

void Signals::throw_if_stopped() const {
  for (const auto& signal : take()) {
    if (signal.number != SIGUSR1 && signal.number != SIGUSR2) throw Stopped(signal.number);
  }
}

}  // namespace outspan::launcher
