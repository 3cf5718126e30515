#include <outspan/outspan.hpp>

#include "side.hpp"

namespace outspan::bench {
namespace {

class OutspanSide : public Side {
public:
  OutspanSide(const Context& cu, const Problem& problem)
      : cu_(cu),
        like_(problem.result()),
        geometry_{{problem.grid[0], problem.grid[1], problem.grid[2]},
                  {problem.block[0], problem.block[1], problem.block[2]},
                  0} {
    const outspan_source source{problem.source.c_str()};
    kernel_.reset(
        detail::result_of<outspan_kernel*>(outspan_buildkernel, cu.handle(), &source, "run", nullptr),
        outspan_kernel_release);
    for (const auto& given : problem.arguments)
      arguments_.push_back(std::visit([&](const auto& value) { return passed(value); }, given));
  }

  void run(int launches) override {
    for (int i = 0; i < launches; ++i)
      detail::check(outspan_launch(kernel_.get(), &geometry_, arguments_.data(), arguments_.size()));
    cu_.sync();
  }

  Numbers result() override {
    auto numbers = like_.copy();
    detail::check(outspan_array_read(arrays_.front().handle(), numbers.data(), numbers.bytes()));
    return numbers;
  }

private:
  static outspan_argument passed(auto scalar) { return argument(scalar); }
  outspan_argument passed(const Numbers& numbers) {
    arrays_.push_back(cu_.zeros({numbers.size()}, numbers.is_float() ? dtype_of<float>() : dtype_of<int>()));
    detail::check(outspan_array_write(arrays_.back().handle(), numbers.data(), numbers.bytes()));
    return argument(arrays_.back());
  }

  Context cu_;
  Numbers like_;
  outspan_geometry geometry_;
  std::shared_ptr<outspan_kernel> kernel_;
  std::vector<Array> arrays_;
  std::vector<outspan_argument> arguments_;
};

class OutspanRuntime : public Runtime {
public:
  explicit OutspanRuntime(unsigned threads)
      : cu_(connect({{"workers", "1"}, {"device", "cpu"}, {"threads", std::to_string(threads)}})) {}
  std::unique_ptr<Side> load(const Problem& problem) override {
    return std::make_unique<OutspanSide>(cu_, problem);
  }

private:
  Context cu_;
};

}  // namespace

std::unique_ptr<Runtime> open_outspan(unsigned threads) { return std::make_unique<OutspanRuntime>(threads); }

}  // namespace outspan::bench
