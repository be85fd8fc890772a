#include "proxy/sandbox/files/credential_stores.hpp"

#include <array>
#include <cerrno>

#include <sys/stat.h>
#include <unistd.h>

#include "policy/base/text.hpp"
#include "proxy/os/file.hpp"

namespace penstock::sandbox {
namespace {

constexpr std::size_t max_settings = std::size_t{16} << 20;

// Paths in a home, separated by spaces.
constexpr std::string_view stores =
    // Keys, keyrings and password managers.
    ".ssh .gnupg .pki .local/share/pki .password-store .local/share/gopass .local/share/keyrings .gnome2/keyrings "
    ".local/share/kwalletd .local/share/python_keyring .config/op .op .config/1Password .config/Bitwarden "
    ".config/keepassxc .config/sops .config/age .age .minisign .sigstore .step .local/share/mkcert .mitmproxy "
    ".android/adbkey .Xauthority .ICEauthority .ecryptfs .Private .vnc .google_authenticator "
    // Clouds, clusters and services.
    ".aws .azure .Azure .config/gcloud .gsutil .boto .s3cfg .oci .aliyun .bluemix .config/doctl .config/hcloud "
    ".config/scw .config/linode-cli .config/openstack .config/rclone .rclone.conf .mc .kube .minikube .talos "
    ".config/argocd .tsh .vault-token .terraform.d/credentials.tfrc.json .terraformrc .pulumi/credentials.json .fly "
    ".config/heroku .config/netlify .local/share/com.vercel.cli .wrangler/config .config/.wrangler .cloudflared "
    ".config/configstore .railway .supabase .doppler .infisical .config/stripe .config/ngrok .sentryclirc "
    ".databrickscfg .snowflake .snowsql .dbt .kaggle .modal.toml .ansible/galaxy_token .config/github-copilot "
    // Databases and mail.
    ".pgpass .pg_service.conf .postgresql .my.cnf .mylogin.cnf .msmtprc .mbsyncrc .authinfo .authinfo.gpg "
    ".thunderbird .config/evolution .local/share/evolution "
    // Registries.
    ".docker/config.json .dockercfg .config/containers/auth.json .config/helm/registry .config/helm/repositories.yaml "
    ".pypirc .config/pypoetry/auth.toml .local/share/uv/credentials .cargo/credentials .cargo/credentials.toml "
    ".gem/credentials .local/share/gem/credentials .m2/settings-security.xml .sbt/.credentials .ivy2/.credentials "
    ".composer/auth.json .config/composer/auth.json .hex/hex.config .config/dart/pub-credentials.json "
    ".config/dart/pub-tokens.json .config/pnpm/auth.ini .cache/huggingface/token .cache/huggingface/stored_tokens "
    ".huggingface/token .config/cachix "
    // git and its hosts.
    ".netrc .git-credentials .git-credential-cache .config/git/credentials .cache/git/credential .gcm "
    ".config/gh/hosts.yml .config/hub .config/glab-cli .config/tea .subversion/auth "
    // Agents.
    ".claude/.credentials.json .claude/backups .claude/ide .claude/history.jsonl .claude/shell-snapshots "
    ".codex/auth.json .codex/.credentials.json .codex/history.jsonl .codex/shell_snapshots "
    ".claude/.credentials.json.penstock .codex/auth.json.penstock .gemini/oauth_creds.json.penstock "
    ".codex/.env .gemini/oauth_creds.json .gemini/mcp-oauth-tokens.json .gemini/.env .qwen/oauth_creds.json "
    ".local/share/opencode/auth.json .config/cursor/auth.json .local/share/amp/secrets.json .copilot/config.json "
    ".config/goose/secrets.yaml .config/io.datasette.llm/keys.json .config/anthropic .ollama/id_ed25519 .env "
    // Browsers, and programs that keep a browser's profile.
    ".mozilla .config/mozilla .librewolf .zen .config/google-chrome .config/google-chrome-beta "
    ".config/google-chrome-unstable .config/chromium .config/BraveSoftware .config/microsoft-edge .config/vivaldi "
    ".config/opera .local/share/epiphany .local/share/qutebrowser .cache/mozilla .cache/google-chrome .cache/chromium "
    ".var/app .config/Slack .config/discord .config/Signal .config/Claude .config/Code .config/Cursor .config/VSCodium "
    // Histories.
    ".history .bash_history .zsh_history .zhistory .histfile .sh_history .ash_history .local/share/fish/fish_history "
    ".config/fish/fish_variables "
    ".local/share/atuin .local/state/bash .local/state/zsh .config/nushell/history.txt .python_history "
    ".node_repl_history .psql_history .mysql_history .sqlite_history .rediscli_history .irb_history .lesshst .viminfo "
    ".local/state/nvim .ipython/profile_default/history.sqlite .local/share/Trash";

// Root owns these, and so could read them with no capability.
constexpr std::string_view system_stores =
    "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssl/private /etc/ssh/ssh_host_rsa_key "
    "/etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key /etc/krb5.keytab /etc/kubernetes /etc/rancher "
    "/etc/wireguard /etc/NetworkManager/system-connections /etc/apt/auth.conf /etc/apt/auth.conf.d";

struct SettingsFiles {
  Syntax syntax;
  std::string_view paths;
};

constexpr std::array<SettingsFiles, 4> settings_files{{
    {Syntax::lines,
     ".npmrc .yarnrc .yarnrc.yml .config/pnpm/rc .bunfig.toml .gitconfig .config/git/config .hgrc .pip/pip.conf "
     ".config/pip/pip.conf .config/uv/uv.toml .condarc .cargo/config .cargo/config.toml .config/go/env "
     ".gradle/gradle.properties .bundle/config .gemrc .curlrc .wgetrc .config/nix/nix.conf .codex/config.toml "
     ".aider.conf.yml .continue/config.yaml"},
    {Syntax::xml, ".m2/settings.xml .nuget/NuGet/NuGet.Config .config/NuGet/NuGet.Config"},
    {Syntax::json,
     ".claude.json .claude/.claude.json .claude/settings.json .claude/settings.local.json .gemini/settings.json "
     ".cursor/mcp.json "
     ".config/opencode/opencode.json"},
    {Syntax::shell,
     ".profile .bash_profile .bash_login .bashrc .bash_aliases .bashrc.local .zshenv .zprofile .zshrc .zshrc.local "
     ".envrc "
     ".config/fish/config.fish"},
}};

/// A variable that moves a file or directory from its usual path in the home.
struct Relocation {
  const char* variable;
  std::string_view usual;
};

constexpr std::array<Relocation, 33> relocations{{
    {"XDG_CONFIG_HOME", ".config"},
    {"XDG_DATA_HOME", ".local/share"},
    {"XDG_STATE_HOME", ".local/state"},
    {"XDG_CACHE_HOME", ".cache"},
    {"GNUPGHOME", ".gnupg"},
    {"PASSWORD_STORE_DIR", ".password-store"},
    {"XAUTHORITY", ".Xauthority"},
    {"AWS_SHARED_CREDENTIALS_FILE", ".aws"},
    {"AWS_CONFIG_FILE", ".aws"},
    {"AWS_WEB_IDENTITY_TOKEN_FILE", ".aws"},
    {"AZURE_CONFIG_DIR", ".azure"},
    {"CLOUDSDK_CONFIG", ".config/gcloud"},
    {"GOOGLE_APPLICATION_CREDENTIALS", ".config/gcloud"},
    {"KUBECONFIG", ".kube"},
    {"PGPASSFILE", ".pgpass"},
    {"DOCKER_CONFIG", ".docker"},
    {"REGISTRY_AUTH_FILE", ".dockercfg"},
    {"CARGO_HOME", ".cargo"},
    {"GRADLE_USER_HOME", ".gradle"},
    {"HF_HOME", ".cache/huggingface"},
    {"NPM_CONFIG_USERCONFIG", ".npmrc"},
    {"npm_config_userconfig", ".npmrc"},
    {"PIP_CONFIG_FILE", ".pip/pip.conf"},
    {"NETRC", ".netrc"},
    {"GH_CONFIG_DIR", ".config/gh"},
    {"GIT_CONFIG_GLOBAL", ".gitconfig"},
    {"CLAUDE_CONFIG_DIR", ".claude"},
    {"CODEX_HOME", ".codex"},
    {"GEMINI_CLI_HOME", ""},
    {"HISTFILE", ".history"},
    {"ZDOTDIR", ""},
    {"SOPS_AGE_KEY_FILE", ".config/sops"},
    {"RCLONE_CONFIG", ".rclone.conf"},
}};

/// Finds every path at which a listed file may be.
class Locator {
 public:
  Locator(const View& view, const policy::Machine& machine) {
    for (const std::string& home : view.homes) bases_.emplace_back("", resolve(home));
    for (const auto& [variable, usual] : relocations) {
      const std::string value = machine.variable(variable);
      for (std::string_view rest = value; !rest.empty();) {
        if (const std::string path(take_until(rest, ':')); path.starts_with('/'))
          bases_.emplace_back(usual, resolve(path));
      }
    }
  }

  std::vector<ResolvedPath> locate(std::string_view list) const {
    std::vector<ResolvedPath> paths;
    while (!list.empty()) {
      const std::string_view name = take_until(list, ' ');
      for (const auto& [usual, base] : bases_) {
        if (usual.empty() || is_within(name, usual)) paths.push_back(resolve(base, name.substr(usual.size())));
      }
    }
    return paths;
  }

 private:
  std::vector<std::pair<std::string_view, ResolvedPath>> bases_;
};

}  // namespace

void hide_credential_stores(View& view, const policy::Machine& machine) {
  std::vector<ResolvedPath> paths = Locator(view, machine).locate(stores);
  for (std::string_view rest = ::geteuid() == 0 ? system_stores : ""; !rest.empty();) {
    paths.push_back(resolve(std::string(take_until(rest, ' '))));
  }
  // Backups and half-written copies have names of their own.
  for (const std::string& home : view.homes) {
    for (const std::string& name : names_in(home)) {
      const bool is_copy =
          name.starts_with(".claude.json.") || name.starts_with(".npmrc.") || name.starts_with(".env.");
      if (is_copy || (name.starts_with('.') && name.find("_history") != std::string::npos))
        paths.push_back(resolve(child_of(home, name)));
    }
  }
  for (const ResolvedPath& store : paths) {
    if (store.path != "/" && !view.homes.contains(store.path)) view.hide(store, Rank::built_in);
  }
}

void filter_settings_files(View& view, const policy::Machine& machine) {
  const Locator locator(view, machine);
  for (const auto& [syntax, list] : settings_files) {
    for (const ResolvedPath& file : locator.locate(list)) filter_file(view, file, syntax);
  }
  for (const ResolvedPath& directory : locator.locate(".bashrc.d .zshrc.d .config/fish/conf.d")) {
    for (const std::string& name : names_in(directory.path)) filter_file(view, resolve(directory, name), Syntax::shell);
  }
}

void filter_file(View& view, const ResolvedPath& file, Syntax syntax) {
  if (!view.is_visible(file.path) || (file.error == 0 && !S_ISREG(file.mode))) return;
  const auto original = file.error == 0 ? read_file(file.path, max_settings) : Error();
  const auto filtered = original ? without_tokens(*original, syntax) : std::nullopt;
  // A file that is clean now may get a token during the run, so only a writable one is shown as it is.
  if (view.is_writable(file.path) && (file.error == ENOENT || (filtered && *filtered == *original))) return;
  view.set(file.path, filtered ? Place{Access::edited, Rank::built_in, *filtered} : Place{Access::hidden});
}

}  // namespace penstock::sandbox
