#include "controller/tracer.hpp"

#include <fmt/format.h>

namespace outspan {
namespace {

using trace::Resource;

struct Activity {
  Resource resource = Resource::Host;
  std::string track;  ///< Empty for a step that is not shown.
  std::string_view name;
  std::uint64_t bytes = 0;
};

/// The controller is the first.
std::uint32_t number_of(WorkerId process) { return raw(process) + 1; }

std::uint64_t size_of(const step::Part& part) { return Region::of(part.strips).bytes(); }

std::uint64_t size_of(const std::vector<ByteRange>& ranges) {
  std::uint64_t bytes = 0;
  for (const auto range : ranges) bytes += range.size();
  return bytes;
}

Activity activity_of(const step::Action& action, const Cluster& cluster) {
  using A = Activity;
  const auto device = [](std::string_view way, std::uint32_t index) {
    return fmt::format("{}device {}", way, index);
  };
  const auto from = [&](WorkerId source) {
    return "from " + (source == kController ? "the controller" : cluster.workers[source].address);
  };
  return std::visit(
      Overloaded{
          [&](const step::Run& s) { return A{Resource::Device, device("", s.device)}; },
          [&](const step::Upload& s) {
            return A{Resource::Link, device("to ", s.to.device), "upload", size_of(s.part)};
          },
          [&](const step::Download& s) {
            return A{Resource::Link, device("from ", s.from.device), "download", size_of(s.part)};
          },
          [&](const step::Move& s) {
            return A{Resource::Link, device("to ", s.to.device), "move", size_of(s.part)};
          },
          [&](const step::Fetch& s) { return A{Resource::Link, from(s.source), "fetch", size_of(s.part)}; },
          [](const step::Deliver& s) {
            return A{Resource::Link, "to the controller", "deliver", size_of(s.part)};
          },
          [](const step::Evict& s) {
            return A{Resource::Disk, s.spilled.empty() ? "" : "spill", "spill", size_of(s.spilled)};
          },
          [](const step::Restore& s) { return A{Resource::Disk, "spill", "restore", size_of(s.part)}; },
          [](const step::ReadFile& s) { return A{Resource::Disk, "files", "read file", size_of(s.part)}; },
          [](const step::WriteFile& s) {
            return A{Resource::Disk, "files", "write file", size_of(s.source)};
          },
          [](const step::CloseOutput&) { return A{Resource::Disk, "files", "sync file"}; },
          [](const step::Fill& s) { return A{Resource::Host, "host", "fill", size_of(s.part)}; },
          [](const step::Copy& s) { return A{Resource::Host, "host", "copy", size_of(s.source)}; },
          [](const step::Combine& s) { return A{Resource::Host, "host", "combine", size_of(s.part)}; },
          [](const step::Summarise&) { return A{Resource::Host, "host", "summarise"}; },
          [](const step::Occupy&) { return A{Resource::Host, "host", "take pages"}; },
          [](const auto&) { return A{}; }},
      action);
}

}  // namespace

Tracer::Tracer(const std::filesystem::path& path) : timeline_(path) {}

void Tracer::describe(const Cluster& cluster) {
  cluster_ = &cluster;
  timeline_.name_process(number_of(kController), "controller");
  for (const auto id : cluster.workers.ids())
    timeline_.name_process(number_of(id), "worker " + cluster.workers[id].address);
}

void Tracer::expect(const Steps& steps, std::uint64_t launch) {
  Cause cause{nullptr, launch};
  for (const auto& step : steps) {
    if (const auto* run = std::get_if<step::Run>(&step.action)) cause.kernel = names_.at(run->launch.kernel);
  }
  for (const auto& step : steps) causes_[step.id] = cause;
}

void Tracer::time(const Step& step, const wire::Report& report) {
  if (report.ended == 0) return;
  const std::chrono::nanoseconds ended(report.ended);
  auto& offset = offsets_.try_emplace(step.executor, now() - ended).first->second;
  offset = std::min(offset, now() - ended);
  const auto [resource, track, name, bytes] = activity_of(step.action, *cluster_);
  if (track.empty()) return;
  const auto found = causes_.find(step.id);
  const auto cause = found == causes_.end() ? Cause() : found->second;
  const auto kernel = cause.kernel ? std::string_view(*cause.kernel) : std::string_view();
  timeline_.add({number_of(step.executor), resource, track, name.empty() ? kernel : name,
                 ended + offset - std::chrono::nanoseconds(report.nanoseconds), ended + offset, bytes, kernel,
                 cause.launch});
}

void Tracer::track_disk(const Step& step) {
  auto& pages = on_disk_[step.executor];
  if (const auto* eviction = std::get_if<step::Evict>(&step.action);
      eviction != nullptr && !eviction->spilled.empty()) {
    for (const auto range : eviction->spilled) pages[eviction->array].add(range);
  } else if (const auto* release = std::get_if<step::Release>(&step.action);
             release == nullptr || pages.erase(release->array) == 0) {
    return;
  }
  timeline_.level(number_of(step.executor), "spill file", now(), bytes_of(pages), kUnlimited);
}

void Tracer::finish(const Step& step) {
  causes_.erase(step.id);
  track_disk(step);
  for (const auto& [process, device, bytes] : step.levels) {
    auto& latest = latest_levels_[{process, device}];
    if (step.id < latest) continue;
    latest = step.id;
    const auto cap = device ? cluster_->devices[cluster_->devices_of(process)[*device]].info.capacity
                            : cluster_->host_bytes(process);
    timeline_.level(number_of(process), device ? fmt::format("device {} memory", *device) : "host memory",
                    now(), bytes, cap);
  }
}

}  // namespace outspan
