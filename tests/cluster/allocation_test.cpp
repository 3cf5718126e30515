#include <gmock/gmock.h>

#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cluster/host_list.hpp"
#include "cluster/slurm.hpp"

namespace outspan::cluster {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string hosts(std::string_view list) { return joined(expand_host_list(list), " "); }

std::optional<Allocation> job(const std::map<std::string, std::string>& variables) {
  return Allocation::read([&](const std::string& name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  });
}

TEST(HostList, ExpandsInOrderAndTheLowEndSetsTheWidth) {
  EXPECT_EQ(hosts("gnode[10,20,25,37]"), "gnode10 gnode20 gnode25 gnode37");
  EXPECT_EQ(hosts("n[008-011]"), "n008 n009 n010 n011");
  EXPECT_EQ(hosts("n[9-11]"), "n9 n10 n11");
  EXPECT_EQ(hosts("n[98-100,07]"), "n98 n99 n100 n07");
  EXPECT_EQ(hosts("r[1-2]n[01-02]"), "r1n01 r1n02 r2n01 r2n02");
  EXPECT_EQ(hosts("a,b[1,3-4], c\na"), "a b1 b3 b4 c a");
  EXPECT_EQ(hosts("me@n[1-2]-ib,10.0.0.[1-2],fd00::1"), "me@n1-ib me@n2-ib 10.0.0.1 10.0.0.2 fd00::1");
  EXPECT_EQ(expand_host_list("n[0-255]x[0-255]").size(), kMostHosts);
}

TEST(HostList, NamesTheFlawOfAMalformedOne) {
  const std::map<std::string, std::string> flaws{{"", "no host"},
                                                 {" , ", "no host"},
                                                 {"n[3-1]", "3-1 runs backwards"},
                                                 {"n[1-", "not closed"},
                                                 {"n[1", "not closed"},
                                                 {"n[]", "']' cannot stand at position 3"},
                                                 {"n[1,]", "']' cannot"},
                                                 {"n1]", "']' cannot"},
                                                 {"n[[1]]", "'[' cannot"},
                                                 {"n[a-c]", "'a' cannot"},
                                                 {"n[1-2-3]", "'-' cannot"},
                                                 {"a;reboot", "';' cannot"},
                                                 {"a,-oOption", "starts with '-'"},
                                                 {"a:7000", "has a port"},
                                                 {"n[1-99999999999999999999]", "18 digits"},
                                                 {std::string(256, 'n'), "255 letters"}};
  for (const auto& entry : flaws)
    EXPECT_THAT([&] { hosts(entry.first); }, ThrowsMessage<ArgumentError>(HasSubstr(entry.second)))
        << entry.first;
}

TEST(HostList, RefusesAnAbsurdOneWithoutExpandingIt) {
  for (const auto* list : {"n[0-65536]", "n[0-999999999999999999]", "a,n[0-255]x[0-255]",
                           "[0-65535][0-65535][0-65535][0-65535]", "n[1-40000,1-40000]"})
    EXPECT_THAT([&] { hosts(list); }, ThrowsMessage<ArgumentError>(HasSubstr("more than 65536 hosts")))
        << list;
}

TEST(Allocation, GivesEachNodeItsTasksCpusAndMemory) {
  const auto found = job({{"SLURM_JOB_ID", "7"},
                          {"SLURM_JOB_NODELIST", "n[1-3]"},
                          {"SLURM_NODELIST", "other"},
                          {"SLURM_TASKS_PER_NODE", "2(x2),1"},
                          {"SLURM_JOB_CPUS_PER_NODE", "8,4(x2)"},
                          {"SLURM_MEM_PER_CPU", "128"}});
  EXPECT_THAT(found->grants, ElementsAre(FieldsAre("n1", 2, 8, 1 << 30), FieldsAre("n2", 2, 4, 1 << 29),
                                         FieldsAre("n3", 1, 4, 1 << 29)));
  EXPECT_EQ(found->describe(), "job 7 on n[1-3]: 3 nodes, 5 tasks, 16 CPUs, 2 GiB");
}

TEST(Allocation, ReadsOlderVariablesAndLeavesOutThoseOfAStep) {
  EXPECT_FALSE(job({{"SLURM_JOB_ID", "7"}}));
  EXPECT_THAT(job({{"SLURM_NODELIST", "n1"},
                   {"SLURM_TASKS_PER_NODE", "2"},
                   {"SLURM_CPUS_PER_TASK", "3"},
                   {"SLURM_MEM_PER_NODE", "1"}})
                  ->grants,
              ElementsAre(FieldsAre("n1", 2, 6, 1 << 20)));
  EXPECT_THAT(job({{"SLURM_NODELIST", "a,b"}, {"SLURM_TASKS_PER_NODE", "1"}})->grants,
              ElementsAre(FieldsAre("a", 0, 0, 0), FieldsAre("b", 0, 0, 0)));
}

TEST(Allocation, NamesAMalformedVariable) {
  for (const auto* value : {"1(x", "1(x)", "1(x0)", "x", "1,", "1(x99999999999)", "1(x65536),1", "-1"}) {
    const auto read = [&] { job({{"SLURM_NODELIST", "a"}, {"SLURM_TASKS_PER_NODE", value}}); };
    EXPECT_THAT(read, ThrowsMessage<ArgumentError>(HasSubstr("SLURM_TASKS_PER_NODE"))) << value;
  }
}

}  // namespace
}  // namespace outspan::cluster
