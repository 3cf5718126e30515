#include "launcher/mpi.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/posix.hpp"
#include "base/text.hpp"

namespace outspan::launcher {
namespace {

/// A pointer in Open MPI and an int in MPICH. On x86-64 both are passed in the same way.
using Handle = std::intptr_t;
constexpr Handle kMpichWorld = 0x44000000, kMpichByte = 0x4c00010d;

std::vector<std::string> library_candidates(bool is_open_mpi) {
  namespace fs = std::filesystem;
  if (const auto given = environment_variable("OUTSPAN_MPI_LIBRARY")) return {*given};
  // The parent is mpirun or its daemon, unless a script stands between.
  std::error_code ignored;
  std::vector programs{fs::read_symlink(fmt::format("/proc/{}/exe", getppid()), ignored)};
  if (const auto mpirun = find_program("mpirun")) programs.push_back(fs::canonical(*mpirun, ignored));
  const auto names = is_open_mpi ? std::vector<std::string>{"libmpi.so.40"}
                                 : std::vector<std::string>{"libmpi.so.12", "libmpich.so.12"};
  std::vector<std::string> candidates;
  for (const auto& program : programs) {
    for (const auto* folder : {"lib", "lib64", "lib/release"}) {
      for (const auto& name : names) {
        if (const auto path = program.parent_path().parent_path() / folder / name;
            path.is_absolute() && exists(path, ignored))
          candidates.push_back(path);
      }
    }
  }
  candidates.insert(candidates.end(), names.begin(), names.end());
  return candidates;
}

}  // namespace

std::optional<MpiRank> MpiRank::read() {
  const auto number = [](const char* name) { return parse_count(environment_variable(name).value_or("")); };
  // srun may set the variables of PMI too, but not MPI_LOCALNRANKS.
  const bool is_open_mpi = number("OMPI_COMM_WORLD_RANK").has_value();
  if (!is_open_mpi && !number("MPI_LOCALNRANKS")) return std::nullopt;
  const auto rank = number(is_open_mpi ? "OMPI_COMM_WORLD_RANK" : "PMI_RANK"),
             ranks = number(is_open_mpi ? "OMPI_COMM_WORLD_SIZE" : "PMI_SIZE");
  if (!rank || !ranks || *rank >= *ranks) return std::nullopt;
  return MpiRank{static_cast<unsigned>(*rank), static_cast<unsigned>(*ranks), is_open_mpi};
}

Environment without_mpi_rank(Environment environment) {
  return without(std::move(environment), {"OMPI_COMM_WORLD_", "OMPI_MCA_ess", "OMPI_MCA_orte_",
                                          "OMPI_MCA_pmix", "PMIX_", "PMI_", "MPI_LOCAL"});
}

struct MpiWorld::Library {
  explicit Library(bool is_open_mpi) : file(library_candidates(is_open_mpi)) {
    // Open MPI's plug-ins expect its symbols to be global.
    dlopen(file.path().c_str(), RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
    if (!is_open_mpi) return;
    world = reinterpret_cast<Handle>(file.function<void>("ompi_mpi_comm_world"));
    byte = reinterpret_cast<Handle>(file.function<void>("ompi_mpi_byte"));
  }

  /// A failure ends the job, with MPI's own message.
  void gather(const void* own, std::size_t bytes, void* all) const {
    const auto count = static_cast<int>(bytes);
    allgather(own, count, byte, all, count, byte, world);
  }

  using Init = int(int*, char***);
  using Allgather = int(const void*, int, Handle, void*, int, Handle, Handle);
  using Finalize = int();

  SharedLibrary file;
  Init* init = file.function<Init>("MPI_Init");
  Allgather* allgather = file.function<Allgather>("MPI_Allgather");
  Finalize* finalize = file.function<Finalize>("MPI_Finalize");
  Handle world = kMpichWorld, byte = kMpichByte;
};

MpiWorld::MpiWorld(const MpiRank& rank) : ranks_(rank.ranks) {
  try {
    library_ = std::make_unique<Library>(rank.is_open_mpi);
  } catch (const std::runtime_error& error) {
    throw WorkerError(fmt::format(
        "mpirun has started this process, but its MPI library cannot be loaded: {}. Name that file in "
        "OUTSPAN_MPI_LIBRARY.",
        error.what()));
  }
  library_->init(nullptr, nullptr);
}

MpiWorld::~MpiWorld() { library_->finalize(); }

std::vector<std::string> MpiWorld::exchange(std::string text) const {
  const auto size = text.size();
  std::vector<std::size_t> sizes(ranks_);
  library_->gather(&size, sizeof size, sizes.data());
  text.resize(std::ranges::max(sizes));
  std::string all(text.size() * ranks_, '\0');
  library_->gather(text.data(), text.size(), all.data());
  std::vector<std::string> texts;
  for (std::size_t rank = 0; rank < ranks_; ++rank)
    texts.push_back(all.substr(rank * text.size(), sizes[rank]));
  return texts;
}

}  // namespace outspan::launcher
