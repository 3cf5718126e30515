#include "launcher/mpi.hpp"

#include "base/posix.hpp"
#include "base/text.hpp"

namespace outspan::launcher {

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

}  // namespace outspan::launcher
