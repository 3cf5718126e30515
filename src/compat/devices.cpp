#include "compat/devices.hpp"

#include <fmt/format.h>

namespace outspan::compat {
namespace {

std::int64_t count_devices(const Session& session) {
  std::size_t count = 0;
  session.context()->consult([&](Planner& planner) { count = planner.cluster().devices.size(); });
  return static_cast<std::int64_t>(count);
}

void set_current(const Session& session, std::int64_t id) {
  session.context()->consult([&](Planner& planner) {
    if (id >= 0 && static_cast<std::size_t>(id) < planner.cluster().usable_devices())
      planner.policy().set_current(id);
  });
}

Value properties_of(const Session& session, DeviceId id) {
  // What every device takes, as CUDA has had these limits since before Volta.
  static const std::map<std::string, std::int64_t> limits{{"maxThreadsPerBlock", 1024},
                                                          {"maxBlockDimX", 1024},
                                                          {"maxBlockDimY", 1024},
                                                          {"maxBlockDimZ", 64},
                                                          {"maxGridDimX", INT32_MAX},
                                                          {"maxGridDimY", 65535},
                                                          {"maxGridDimZ", 65535},
                                                          {"warpSize", 32},
                                                          {"maxSharedMemoryPerBlock", 48 << 10},
                                                          {"totalConstantMemory", 64 << 10}};
  std::map<std::string, Value> properties(limits.begin(), limits.end());
  session.context()->consult([&](Planner& planner) {
    const auto& [worker, index, info] = planner.cluster().devices[id];
    const auto bytes =
        info.capacity == kUnlimited ? planner.cluster().workers[worker].host_bytes : info.capacity;
    properties.insert({{"deviceName", info.name},
                       {"totalDeviceMemory", integer_value(bytes)},
                       {"freeDeviceMemory", integer_value(planner.free_bytes(id))},
                       {"computeCapabilityMajor", integer_value(info.architecture / 10)},
                       {"computeCapabilityMinor", integer_value(info.architecture % 10)},
                       {"multiProcessorCount", integer_value(info.processors)},
                       {"maxThreadsPerMultiProcessor",
                        integer_value(info.is_gpu() ? info.resident_threads / info.processors : 1024)},
                       {"maxSharedMemoryPerBlockOptin", integer_value(info.most_shared_bytes)}});
  });
  return make_map("properties", properties);
}

ObjectPtr device(const SessionPtr& session, std::int64_t id) {
  const auto is_current = [session, id](const Arguments& arguments) {
    arguments.require_count(0, 0, "()");
    bool is = false;
    session->context()->consult([&](Planner& planner) { is = planner.policy().current() == id; });
    return is;
  };
  const auto choose = [session, id](const Arguments& arguments) {
    arguments.require_count(0, 0, "()");
    return set_current(*session, id), Value();
  };
  return make_object(
      {.type = "Device",
       .name = std::to_string(id),
       .members = {
           {"id", constant(id)},
           {"properties", [session, id] { return properties_of(*session, static_cast<DeviceId>(id)); }},
           method("isCurrent", is_current),
           method("setCurrent", choose)}});
}

}  // namespace

Object::Members device_functions(const SessionPtr& session) {
  return {method("getdevices",
                 [session](const Arguments& arguments) {
                   arguments.require_count(0, 0, "()");
                   List devices;
                   for (std::int64_t id = 0; id < count_devices(*session); ++id)
                     devices.emplace_back(device(session, id));
                   return devices;
                 }),
          method("getdevice",
                 [session](const Arguments& arguments) {
                   arguments.require_count(1, 1, "(id)");
                   const auto id = arguments.integer(0), count = count_devices(*session);
                   if (id < 0 || id >= count)
                     arguments.refuse(0, fmt::format("an id from 0 to {}", count - 1));
                   return device(session, id);
                 }),
          method("cudaGetDeviceCount",
                 [session](const Arguments& arguments) {
                   arguments.require_count(0, 0, "()");
                   return count_devices(*session);
                 }),
          method("cudaSetDevice", [session](const Arguments& arguments) {
            arguments.require_count(1, 1, "(id)");
            return set_current(*session, arguments.integer(0)), Value();
          })};
}

}  // namespace outspan::compat
