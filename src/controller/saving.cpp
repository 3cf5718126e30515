// How a context lets its workers at the program's files, and saves arrays to them.
#include "controller/context.hpp"

namespace outspan {

void Context::await_saves(const std::filesystem::path& path) {
  auto lock = enter();
  if (!saves_.empty())
    wait(lock, [this, target = AtomicFile::target_of(path)] { return !saves_.contains(target); });
}

void Context::offer_input(ArrayId array, const StoredArray& source) {
  std::error_code error;
  const auto path = std::filesystem::absolute(source.file().path(), error);
  auto lock = enter();
  plan_queue();
  await(lock, planner_.offer_input({array, path, source.file().stamp(), source.layout()}));
}

std::shared_ptr<Context::Save> Context::save(ArrayId array, ByteRange range, std::shared_ptr<AtomicFile> file,
                                             std::uint64_t offset, const std::function<void()>& check) {
  auto lock = enter();
  const auto id = std::exchange(next_file_, successor(next_file_));
  auto save = std::make_shared<Save>();
  home_->storage().add_output(id, file, [file, save] {
    if (!save->is_given_up) file->commit();
  });
  // Each of the two operations has the last word before it concludes.
  const auto ends_with = [&](StepId operation, std::function<void()> work) {
    dispatcher_.hold(operation);
    dispatcher_.release(operation, [this, save, operation, work = std::move(work)] {
      if (!save->trouble) save->trouble = ledger_.trouble_of(operation);
      if (save->trouble) save->is_given_up = true;
      if (work) work();
    });
  };
  const auto close = [&](std::vector<StepId> after) {
    plan_queue();
    dispatcher_.add(planner_.withdraw_output(id));
    if (const auto earlier = saves_.find(file->path()); earlier != saves_.end())
      after.push_back(earlier->second);
    const auto closing = saves_[file->path()] = dispatcher_.add(planner_.close_output(id, std::move(after)));
    ends_with(closing, [this, save, closing, path = file->path(), bytes = range.size()] {
      save->is_over = true;
      if (saves_.at(path) == closing) saves_.erase(path);
      if (save->trouble) ledger_.list(save->trouble);
      if (!save->is_given_up) bytes_to_files_ += bytes;
    });
    advance();
  };
  StepId writing{};
  try {
    if (planner_.is_worth_offering(range.size())) {
      plan_queue();
      await(lock, planner_.offer_output({id, file->temporary_name(), file->path()}));
    }
    writing = add(lock, [&](Planner& planner) {
      return check(), planner.save(array, range, id, offset - range.begin);
    });
  } catch (...) {
    save->is_given_up = true;
    if (!is_closed_) close({});
    throw;
  }
  ends_with(writing, nullptr);
  close({writing});
  return save;
}

bool Context::test(Save& save) {
  if (is_inherited()) enter();
  const Lock lock(mutex_);
  if (!save.is_over && is_closed_)
    throw ArgumentError(
        "The context ended before the array was saved, and the old file stays. Wait before that.");
  if (save.is_over && save.trouble) Ledger::show(*save.trouble);
  return save.is_over;
}

void Context::await(Save& save) {
  if (test(save)) return;
  {
    auto lock = enter();
    wait(lock, [&] { return save.is_over; });
  }
  test(save);
}

}  // namespace outspan
