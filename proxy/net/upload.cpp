#include "proxy/net/upload.hpp"

namespace penstock::net {
namespace {

thread_local LinkedList<Upload> uploads;

}  // namespace

Upload::Upload(std::function<Progress()> measure) : measure_(std::move(measure)) { uploads.push_back(*this); }

Progress Upload::progress_on_this_thread() {
  Progress all;
  for (const Upload& upload : uploads) all = combined(all, upload.progress());
  return all;
}

}  // namespace penstock::net
