#include "proxy/credentials/sources/refresh_chain.hpp"

#include <cerrno>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include "proxy/credentials/aws/signer.hpp"
#include "proxy/credentials/secret_reader.hpp"
#include "proxy/net/deadline.hpp"
#include "proxy/os/file.hpp"

namespace penstock::credentials {
namespace {

constexpr Duration lock_retry = std::chrono::milliseconds(50);
constexpr std::string_view label = "refresh token";

}  // namespace

Status RefreshChain::open(Context& context, std::string_view token_url, const Secret& first) {
  const Result<std::string> state = context.state_directory();
  if (!state) return state.error();
  directory_ = *state + "/refresh-tokens";
  if (Status made = make_private_directory(directory_); !made) return made;
  // Found now, since later a token would have been spent.
  if (::access(directory_.c_str(), W_OK) != 0) return file_error("keep refresh tokens in", directory_);

  const Secret identity = seal(fmt::format("{} {}", token_url, first.reveal()));
  std::string path = directory_ + '/' + aws::hash_of(identity.reveal());
  if (path != path_) unsaved_.reset();
  path_ = std::move(path);
  return {};
}

net::Task<Result<Descriptor>> RefreshChain::lock() const {
  const std::string path = path_ + ".lock";
  Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
  if (!file) co_return file_error("open", path);
  while (::flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) co_return file_error("lock", path);
    co_await net::sleep_for(lock_retry);
  }
  co_return std::move(file);
}

Result<Secret> RefreshChain::latest(Context& context, const Secret& first) {
  if (Status saved = save(); !saved) return saved.error();
  if (::access(path_.c_str(), F_OK) != 0 && errno == ENOENT) return first;
  Result<Secret> token = read_secret({policy::SecretRef::Kind::file, path_});
  if (!token) return token;
  if (Status known = context.make_known(label, *token); !known) return known.error();
  return token;
}

Status RefreshChain::advance(Context& context, std::string_view token) {
  const Status known = context.make_known(label, unsaved_.emplace(token));
  const Status saved = save();
  return saved ? known : saved;
}

Status RefreshChain::save() {
  if (!unsaved_) return {};
  if (Status written = replace_file(path_, unsaved_->reveal(), 0600); !written) return written;
  const Descriptor directory(::open(directory_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  // The rename, too, must outlast a power cut. Some file systems cannot sync a directory.
  if (!directory || (::fsync(directory.get()) != 0 && errno != EINVAL)) return file_error("sync", directory_);
  unsaved_.reset();
  return {};
}

}  // namespace penstock::credentials
