#include "proxy/sandbox/files/logins.hpp"

#include "proxy/sandbox/files/credential_stores.hpp"

namespace penstock::sandbox {

void cover_logins(View& view, const LoginFiles& logins) {
  for (const std::string& path : logins.filtered) filter_file(view, resolve(path), Syntax::json);
  for (const std::string& path : logins.hidden) view.hide(resolve(path), Rank::secret);
  for (const auto& [path, text] : logins.placeholders) {
    // If the file is a link, the placeholder takes the link's place.
    view.set(child_of(resolve(parent_of(path)).path, name_of(path)), {Access::replaced, Rank::secret, text});
  }
}

}  // namespace penstock::sandbox
