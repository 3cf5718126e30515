#include "launcher/link.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"

namespace outspan::launcher {
namespace {

/// Runs the agent of the node $1, or of Slurm's, with the program $0 or else with that on the path. If it
/// fails, the last command writes a Gone message, as srun would tell only when all tasks have ended. The trap
/// is for `scancel --signal`.
constexpr const char* kAgentScript =
    R"(trap : USR1 USR2; p=$0; test -x "$p" || p=outspan; n=${1:-$SLURMD_NODENAME}; )"
    R"("$p" agent "$n" || echo "#outspan $n .g outspan%20exited%20there%20with%20status%20$?")";

std::string own_program() { return installation_root() / "bin" / "outspan"; }

std::string quoted_for_shell(std::string_view word) {
  std::string quoted = "'";
  for (const char letter : word) quoted += letter == '\'' ? std::string(R"('\'')") : std::string(1, letter);
  return quoted + "'";
}

Link start(Link link, std::vector<std::string> command, Environment environment = own_environment()) {
  Pipe orders, reports, complaints;
  link.process = std::make_unique<Subprocess>(
      Subprocess::Setup{std::move(command), std::move(environment), orders.read_end.get(),
                        reports.write_end.get(), complaints.write_end.get()});
  link.orders = std::move(orders.write_end);
  link.reports = LineReader(std::move(reports.read_end));
  link.complaints = LineReader(std::move(complaints.read_end));
  return link;
}

/// srun takes options from variables too. These shape the job's own tasks, or describe this node's GPUs.
Environment environment_for_step() {
  return without(
      own_environment(),
      {"SLURM_NTASKS",       "SLURM_NPROCS",         "SLURM_NNODES",       "SLURM_CPUS_PER_",
       "SRUN_CPUS_PER_TASK", "SLURM_TRES_",          "SLURM_CPU_BIND",     "SLURM_MEM_BIND",
       "SLURM_GPU",          "SLURM_JOB_GPUS",       "SLURM_STEP_GPUS",    "SLURM_DISTRIBUTION",
       "SLURM_EXACT",        "SLURM_EXCLUSIVE",      "SLURM_HINT",         "SLURM_THREADS_PER_CORE",
       "SLURM_LABELIO",      "SLURM_UNBUFFEREDIO",   "SLURM_STDINMODE",    "SLURM_STDOUTMODE",
       "SLURM_STDERRMODE",   "SRUN_INPUT",           "SRUN_OUTPUT",        "SRUN_ERROR",
       "SLURM_PTY_",         "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES"});
}

/// With --gpus-per-task, a step of one task a node would get only one task's GPUs. Slurm takes one count for
/// all nodes, so this is that of the node with the fewest tasks.
std::optional<std::string> gpus_per_node(const std::vector<cluster::Grant>& nodes) {
  const auto per_task = environment_variable("SLURM_GPUS_PER_TASK").value_or("");  // Such as 2 or a100:2.
  const auto type = per_task.substr(0, per_task.rfind(':') + 1);
  const auto count = parse_count(per_task.substr(type.size()));
  const auto tasks = std::ranges::min(nodes, {}, &cluster::Grant::tasks).tasks;
  if (!count || tasks < 2) return std::nullopt;
  return type + std::to_string(*count * tasks);
}

}  // namespace

Link link_here(const std::string& name) {
  return start({{{name}}, "its agent", "Run `outspan doctor`."}, {own_program(), "agent", name});
}

Link link_over_ssh(const std::string& host, const std::vector<std::string>& ssh) {
  auto command = ssh;
  // Of two values for an option, ssh takes the first, which is the user's.
  command.insert(command.end(), {"-T", "-o", "BatchMode=yes", "-o", "ServerAliveInterval=20", host,
                                 fmt::format("exec /bin/sh -c {} {} {}", quoted_for_shell(kAgentScript),
                                             quoted_for_shell(own_program()), host)});
  const auto cure =
      fmt::format("Check that `{} {} true` asks nothing, and that outspan is there as {} or on the path.",
                  joined(ssh, " "), host, own_program());
  return start({{{host}}, "ssh", cure}, std::move(command));
}

Link link_with_srun(std::vector<cluster::Grant> nodes) {
  std::vector<std::string> names;
  for (const auto& grant : nodes) names.push_back(grant.node);
  std::vector<std::string> command{"srun", "--job-name=outspan", "--quiet", "--mpi=none", "--export=ALL",
                                   fmt::format("--nodes={}", nodes.size()),
                                   fmt::format("--ntasks={}", nodes.size()),
                                   // The command's own steps must not wait for this one.
                                   "--overlap", "--cpu-bind=none",
                                   // The loss of a task or of a node must leave the others running.
                                   "--no-kill", "--kill-on-bad-exit=0", "--wait=0"};
  // Linux takes no argument beyond 128 KiB, so the whole job goes by its short list.
  const auto job = cluster::Allocation::read();
  command.push_back("--nodelist=" +
                    (job && job->grants.size() == nodes.size() ? job->node_list : joined(names, ",")));
  if (const auto gpus = gpus_per_node(nodes)) command.push_back("--gpus-per-node=" + *gpus);
  command.insert(command.end(), {"/bin/sh", "-c", kAgentScript, own_program()});
  const auto cure = fmt::format(
      "Check that `srun --overlap hostname` works in this job, and that outspan is on each node as {} or on "
      "the path.",
      own_program());
  return start({std::move(nodes), "srun", cure}, std::move(command), environment_for_step());
}

}  // namespace outspan::launcher
