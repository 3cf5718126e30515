// How a context lets its workers at the program's files, and saves arrays to them.
#include "controller/context.hpp"

namespace outspan {

void Context::await_saves(const std::filesystem::path& path) {
  auto lock = enter();
  if (!saves_.empty())
    wait(lock, [this, target = AtomicFile::target_of(path)] {
      return !saves_.contains(target) && !is_recovering_;
    });
}

void Context::offer_input(ArrayId array, const StoredArray& source) {
  std::error_code error;
  const auto path = std::filesystem::absolute(source.file().path(), error);
  auto lock = enter();
  plan_queue();
  await(lock, planner_.offer_input({array, path, source.file().stamp(), source.layout()}));
}

/// A save that a loss has failed is owed. It is done again to a new file, as the lost worker may yet write to
/// the old one.
void Context::save(const std::shared_ptr<Save>& save, std::shared_ptr<AtomicFile> file, const Check& check) {
  auto lock = enter();
  const auto id = std::exchange(next_file_, successor(next_file_));
  const auto range = save->range;
  const auto has_failed = std::make_shared<std::atomic<bool>>(false);
  if (!is_replaying()) save->path = file->path(), save->serial = id;
  home_->storage().add_output(id, file, [file, save, has_failed] {
    if (!*has_failed && !save->is_given_up) file->commit();
  });
  // Each of the two operations has the last word before it concludes.
  const auto ends_with = [&](StepId operation, std::function<void()> work) {
    dispatcher_.hold(operation);
    dispatcher_.release(operation, [this, save, has_failed, operation, work = std::move(work)] {
      if (!*has_failed) save->trouble = ledger_.trouble_of(operation);
      if (save->trouble) *has_failed = true;
      if (work) work();
    });
  };
  const auto close = [&](std::vector<StepId> after) {
    plan_queue();
    dispatcher_.add(planner_.withdraw_output(id));
    if (const auto earlier = saves_.find(file->path()); earlier != saves_.end())
      after.push_back(earlier->second);
    const auto closing = saves_[file->path()] = dispatcher_.add(planner_.close_output(id, std::move(after)));
    ends_with(closing, [this, save, closing] {
      if (saves_.at(save->path) == closing) saves_.erase(save->path);
      end_save(save);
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
      return check(), planner.save(save->array, range, id, save->offset - range.begin);
    });
  } catch (...) {
    *has_failed = true;
    if (!is_replaying()) save->is_given_up = true;
    if (!is_closed_) close({});
    throw;
  }
  if (!is_replaying()) record_.note_read(save->array);
  record_deed({{save->array, {.reads = range}}}, {[this, save] {
                                                    if (!save->is_over) this->save(save, save->open(), [] {});
                                                  },
                                                  [save] { return !save->is_over; }});
  ends_with(writing, nullptr);
  close({writing});
}

void Context::end_save(const std::shared_ptr<Save>& save) {
  end_errand(save);
  if (save->trouble || save->is_given_up) return;
  bytes_to_files_ += save->range.size();
  // Earlier ones would now undo this one.
  std::erase_if(owed_, [&](const std::shared_ptr<Errand>& errand) {
    auto* owed = dynamic_cast<Save*>(errand.get());
    if (owed == nullptr || owed->path != save->path || owed->serial > save->serial) return false;
    owed->trouble = nullptr;
    return owed->is_over = true;
  });
}

}  // namespace outspan
