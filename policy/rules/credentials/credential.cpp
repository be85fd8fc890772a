#include "policy/rules/credentials/credential.hpp"

#include <cstdlib>

#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/text.hpp"
#include "policy/rules/credentials/credential_sources.hpp"

namespace penstock::policy {
namespace {

bool is_file(const std::string& path) {
  struct stat status{};
  return ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

bool is_program(const std::string& path) { return is_file(path) && ::access(path.c_str(), X_OK) == 0; }

std::string path_for(const CommandSource& command, const std::string& word) {
  return word.starts_with('/') ? word : command.directory + word;
}

}  // namespace

std::string find_program(const CommandSource& command) {
  const std::string& name = command.argv.front();
  if (name.find('/') != std::string::npos) return is_program(path_for(command, name)) ? path_for(command, name) : "";
  const char* variable = std::getenv("PATH");
  for (std::string_view rest = variable != nullptr ? variable : "/usr/bin:/bin"; !rest.empty();) {
    std::string path = std::string(take_until(rest, ':')).append("/").append(name);
    if (path.starts_with('/') && is_program(path)) return path;
  }
  return {};
}

std::vector<SecretRef> Credential::secrets() const { return minted ? minted->secrets : std::vector{*source}; }

std::vector<std::string> Credential::trusted_files() const {
  if (const auto* certificate = minted ? std::get_if<CertificateSource>(&minted->kind) : nullptr) {
    return certificate->cert.kind == SecretRef::Kind::file ? std::vector{certificate->cert.name}
                                                           : std::vector<std::string>();
  }
  const CommandSource* command = minted ? std::get_if<CommandSource>(&minted->kind) : nullptr;
  if (command == nullptr) return {};
  std::vector<std::string> files{find_program(*command)};
  for (std::size_t i = 1; i < command->argv.size(); ++i) files.push_back(path_for(*command, command->argv[i]));
  std::erase_if(files, [](const std::string& path) { return !is_file(path); });
  return files;
}

}  // namespace penstock::policy
