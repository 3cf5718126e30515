#pragma once
#include <array>
#include <map>

#include "base/launch.hpp"
#include "footprint/facts.hpp"
#include "ptx/program.hpp"

namespace outspan::footprint {

/// What a program computes in one launch, in terms of its thread, its block and the trips of its loops.
class Semantics {
public:
  /// A loop's trips are numbered from 0. After the loop, the symbol stands for the last one.
  struct Trips {
    Symbol symbol{};
    FormulaId happens = kUnknown;
  };

  /// `loaded` has the range of all that some loads can give, of bytes that the launch does not write.
  Semantics(const ptx::Program& program, const Launch& launch, std::map<ptx::SiteId, Interval> loaded = {});

  /// Works out these values in program order, so that recursion stays shallow however long the kernel is.
  void prepare(const IdVector<ptx::ValueId, bool>& values);

  Facts& facts() { return facts_; }
  Symbol block_index(std::size_t axis) const { return block_.at(axis); }

  /// Equal to the value modulo 2^bits.
  Form form(ptx::ValueId id);
  /// Equal to the value.
  Form exact(ptx::ValueId id, bool is_signed);
  /// When a predicate has the given truth.
  FormulaId when(ptx::ValueId predicate, bool truth);
  /// When a thread runs the block.
  FormulaId reaches(ptx::BlockId block);
  const Trips& trips(ptx::LoopId loop);
  /// What each trip adds to a phi of a loop's header, if that is a constant.
  std::optional<Wide> step(ptx::ValueId phi);

private:
  // semantics.cpp
  Form evaluate(ptx::ValueId id);
  Form special(const ptx::Value& value);
  Form load(const ptx::Value& value);
  Interval range_of_constants(const ptx::Value& load);
  Form phi(ptx::ValueId id);
  Interval range_of_uneven(ptx::ValueId phi);
  Form unknown(const ptx::Value& value, std::string_view phrase,
               std::optional<Interval> range = std::nullopt);
  FormulaId decide(const ptx::Value& value, bool truth);
  FormulaId enters(ptx::BlockId block);
  FormulaId takes_edge(ptx::BlockId from, ptx::BlockId to);
  std::optional<std::uint64_t> folded(const ptx::Value& value);
  // arithmetic.cpp
  Form arithmetic(const ptx::Value& value);
  Form product(const ptx::Value& value);
  Form quotient(const ptx::Value& value);
  Form masked(const ptx::Value& value);
  Form merged_bits(const ptx::Value& value);
  // trips.cpp
  class TripCount;

  const ptx::Program& program_;
  const Launch& launch_;
  std::map<ptx::SiteId, Interval> loaded_;
  Facts facts_;
  std::array<Symbol, 3> thread_{}, block_{};
  IdVector<ptx::ValueId, std::optional<Form>> forms_;
  std::map<std::pair<ptx::ValueId, bool>, FormulaId> predicates_;
  IdVector<ptx::BlockId, std::optional<FormulaId>> entries_;
  std::map<ptx::LoopId, Trips> trips_;
};

/// The values that decide which bytes a program touches: array addresses, branches, and their inputs.
/// With `all_spaces`, the addresses of shared, local and constant memory count too.
IdVector<ptx::ValueId, bool> steering_values(const ptx::Program& program, bool all_spaces);

}  // namespace outspan::footprint
