#include "launcher/open_mpi.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/posix.hpp"

namespace outspan::launcher {
namespace {

/// Of versions 3 to 5.
constexpr const char* kLibrary = "libmpi.so.40";

std::vector<std::string> library_candidates() {
  namespace fs = std::filesystem;
  if (const auto given = environment_variable("OUTSPAN_MPI_LIBRARY")) return {*given};
  // The parent is mpirun or its daemon, unless a script stands between.
  std::error_code ignored;
  std::vector programs{fs::read_symlink(fmt::format("/proc/{}/exe", getppid()), ignored)};
  if (const auto mpirun = find_program("mpirun")) programs.push_back(fs::canonical(*mpirun, ignored));
  std::vector<std::string> candidates;
  for (const auto& program : programs) {
    for (const auto* folder : {"lib", "lib64"}) {
      const auto path = program.parent_path().parent_path() / folder / kLibrary;
      if (path.is_absolute() && exists(path, ignored)) candidates.push_back(path);
    }
  }
  candidates.emplace_back(kLibrary);
  return candidates;
}

/// A failure in MPI ends the job, with MPI's own message.
class OpenMpiWorld : public MpiWorld {
public:
  explicit OpenMpiWorld(unsigned ranks) : ranks_(ranks) {
    // Its plug-ins expect its symbols to be global.
    dlopen(library_.path().c_str(), RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
    library_.function<int(int*, char***)>("MPI_Init")(nullptr, nullptr);
  }
  ~OpenMpiWorld() override { finalize_(); }

  std::vector<std::string> exchange(std::string text) override {
    const auto size = text.size();
    std::vector<std::size_t> sizes(ranks_);
    gather(&size, sizeof size, sizes.data());
    text.resize(std::ranges::max(sizes));
    std::string all(text.size() * ranks_, '\0');
    gather(text.data(), text.size(), all.data());
    std::vector<std::string> texts;
    for (std::size_t rank = 0; rank < ranks_; ++rank)
      texts.push_back(all.substr(rank * text.size(), sizes[rank]));
    return texts;
  }

private:
  using Allgather = int(const void*, int, void*, void*, int, void*, void*);

  void gather(const void* own, std::size_t bytes, void* all) const {
    const auto count = static_cast<int>(bytes);
    allgather_(own, count, byte_, all, count, byte_, world_);
  }

  unsigned ranks_;
  SharedLibrary library_{library_candidates()};
  Allgather* allgather_ = library_.function<Allgather>("MPI_Allgather");
  int (*finalize_)() = library_.function<int()>("MPI_Finalize");
  void* world_ = library_.function<void>("ompi_mpi_comm_world");
  void* byte_ = library_.function<void>("ompi_mpi_byte");
};

}  // namespace

std::unique_ptr<MpiWorld> join_through_open_mpi(const MpiRank& rank) {
  try {
    return std::make_unique<OpenMpiWorld>(rank.ranks);
  } catch (const std::runtime_error& error) {
    throw WorkerError(fmt::format(
        "mpirun has started this process, but its MPI library cannot be loaded: {}. Name that file in "
        "OUTSPAN_MPI_LIBRARY.",
        error.what()));
  }
}

}  // namespace outspan::launcher
