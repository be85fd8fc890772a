#pragma once

#include <optional>

#include "policy/base/clock.hpp"
#include "proxy/net/signal.hpp"
#include "proxy/net/task.hpp"

namespace penstock::pipeline {

/// One worker's exchanges that have no `begin` record yet, oldest first. They share one timer, which is set about once
/// a second, so a short exchange only joins the list and leaves it.
class OpenExchanges {
 public:
  class Entry : public net::Linked {
   protected:
    explicit Entry(Instant started) : started_(started) {}
    virtual ~Entry() = default;

    Instant started() const { return started_; }

   private:
    friend class OpenExchanges;

    /// Called once, when the exchange has been open for a second.
    virtual void has_lasted() = 0;

    Instant started_;
  };

  void add(Entry& entry);

 private:
  net::Task<> watch();

  net::LinkedList<Entry> entries_;
  std::optional<net::Task<>> watching_;
};

}  // namespace penstock::pipeline
