#pragma once

#include <memory>

#include "policy/rules/credentials/credential_sources.hpp"
#include "proxy/credentials/sources/source.hpp"

namespace penstock::credentials {

// One line for each source, defined in its file. The settings outlive the source.
std::unique_ptr<TokenSource> make_source(const policy::CommandSource& settings);
std::unique_ptr<TokenSource> make_source(const policy::OAuth2Source& settings);
std::unique_ptr<TokenSource> make_source(const policy::GitHubAppSource& settings);
std::unique_ptr<TokenSource> make_source(const policy::AwsSource& settings);
std::unique_ptr<TokenSource> make_source(const policy::JwtSource& settings);
std::unique_ptr<TokenSource> make_source(const policy::VaultSource& settings);
std::unique_ptr<TokenSource> make_source(const policy::CertificateSource& settings);
std::unique_ptr<TokenSource> make_source(const policy::LoginSource& settings);
std::unique_ptr<TokenSource> make_source(const policy::MissingSource& settings);

}  // namespace penstock::credentials
