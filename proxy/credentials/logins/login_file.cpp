#include "proxy/credentials/logins/login_file.hpp"

#include <cerrno>
#include <cstdio>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "proxy/credentials/secret_reader.hpp"
#include "proxy/os/file.hpp"

namespace penstock::credentials {
namespace {

using Format = policy::LoginSource::Format;

constexpr std::size_t max_login_file = std::size_t{64} << 20;  // Claude Code keeps a key among all its other state.

Tokens tokens_in(const policy::LoginSource& settings, const boost::json::object& file) {
  if (const LoginFormat* format = format_of(settings)) return format->tokens_in(file);
  if (settings.format == Format::claude_code_key) return {secret_member(file, "primaryApiKey")};
  // A ChatGPT login may have a key beside it, which Codex does not use.
  const bool is_used = string_member(file, "auth_mode").value_or("apikey") == "apikey";
  return {is_used ? secret_member(file, "OPENAI_API_KEY") : Secret("")};
}

// One write that covers all the old text, so that the file is never short.
Status overwrite(const std::string& path, std::string text, std::size_t old_size) {
  if (text.size() < old_size) text.resize(old_size, ' ');
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW));
  return file && write_all(file, text) && ::fsync(file.get()) == 0 ? Status() : file_error("write", path);
}

Status replace(const std::string& path, std::string_view text, const struct stat& old) {
  const std::string draft = draft_of(path);
  ::unlink(draft.c_str());
  const Descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  // Root must not take the file from its owner.
  const bool is_owned = file && (old.st_uid == ::geteuid() || ::fchown(file.get(), old.st_uid, old.st_gid) == 0);
  if (!is_owned || !write_all(file, text) || ::fchmod(file.get(), old.st_mode & ACCESSPERMS) != 0 ||
      ::fsync(file.get()) != 0 || std::rename(draft.c_str(), path.c_str()) != 0) {
    Error error = file_error("write", path);
    ::unlink(draft.c_str());
    return error;
  }
  // The rename, too, should outlast a power cut. Some file systems cannot sync a directory.
  const Descriptor directory(::open(path.substr(0, path.rfind('/') + 1).c_str(), O_RDONLY | O_CLOEXEC));
  ::fsync(directory.get());
  return {};
}

}  // namespace

const LoginFormat* format_of(const policy::LoginSource& settings) {
  if (settings.format == Format::claude_code) return &claude_code_format();
  if (settings.format == Format::codex) return &codex_format();
  return settings.format == Format::gemini_cli ? &gemini_cli_format() : nullptr;
}

Result<SavedLogin> read_login(const policy::LoginSource& settings) {
  const Descriptor opened(::open(settings.path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  if (!opened && (errno == ENOENT || errno == ENOTDIR)) return SavedLogin{.tokens = {Secret("")}};
  Result<std::string> text =
      opened ? read_rest(opened, settings.path, max_login_file) : file_error("read", settings.path);
  if (!text) return text.error();
  std::optional<boost::json::object> file = parse_json_object(seal(std::move(*text)).reveal());
  if (!file)
    return Error{Reason::bad_configuration, fmt::format("{} is damaged: it is not a JSON object", settings.path)};
  Tokens tokens = tokens_in(settings, *file);
  return SavedLogin{std::move(*file), std::move(tokens)};
}

Status write_login(const policy::LoginSource& settings, const boost::json::object& file) {
  const std::string path = real_path(settings.path);
  struct stat old{};
  if (::stat(path.c_str(), &old) != 0) return file_error("write", settings.path);
  std::string text = boost::json::serialize(file);
  return settings.writes_in_place ? overwrite(path, std::move(text), static_cast<std::size_t>(old.st_size))
                                  : replace(path, text, old);
}

std::string draft_of(const std::string& real_file) { return real_file + ".penstock"; }

std::uint64_t stamp_of(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return 0;
  return std::hash<std::string>()(
      fmt::format("{} {} {}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
}

}  // namespace penstock::credentials
