#include "prebuilt/shadow_tree.h"

namespace jaxstack {
namespace {

bool is_at_or_below(const fs::path& path, const fs::path& folder) {
  return (path / "").string().starts_with((folder / "").string());
}

}  // namespace

ShadowTree::ShadowTree(const Originals& originals, CompileJob job,
                       const std::set<fs::path>& spellings)
    : originals_(originals),
      job_(std::move(job)),
      folder_(fs::canonical(fs::temp_directory_path())) {
  for (const auto& entry : originals) open_ancestors(entry.first);
  for (const fs::path& spelling : spellings) open_along(spelling);
  open_along(job_.execution_root);
  redirect_arguments(spellings);
  job_.execution_root = inside(job_.execution_root);
  for (const fs::path& folder : opened_) fill(folder);
  for (const auto& [file, content] : originals) {
    if (content) File::create(inside(file), 0644).write_at(0, *content);
  }
}

fs::path ShadowTree::outside(const fs::path& path) const {
  const std::string& top = folder_.path().native();
  return is_at_or_below(path, top) ? fs::path(path.string().substr(top.size())) : path;
}

void ShadowTree::open_ancestors(const fs::path& real) {
  for (fs::path folder = real; folder.has_relative_path();)
    opened_.insert(folder = folder.parent_path());
}

// Opens each folder that the kernel passes through on its way.
void ShadowTree::open_along(const fs::path& spelling) {
  fs::path real;
  for (const fs::path& part : spelling) {
    if (part.empty()) continue;
    std::error_code absent;
    real = fs::canonical(real / part, absent);
    if (absent) return;
    open_ancestors(real);
    if (fs::is_directory(real)) opened_.insert(real);
  }
}

std::string ShadowTree::redirect(const std::string& path) {
  open_along(job_.execution_root / path);
  return path.starts_with('/') ? inside(path).string() : path;
}

void ShadowTree::redirect_arguments(const std::set<fs::path>& spellings) {
  const auto leads_to_change = [&](const std::string& path) {
    std::error_code absent;
    const fs::path spelt = job_.execution_root / path;
    const fs::path real = fs::weakly_canonical(spelt, absent);
    return std::any_of(originals_.begin(), originals_.end(),
                       [&](const auto& entry) { return is_at_or_below(entry.first, real); }) ||
           std::any_of(spellings.begin(), spellings.end(),
                       [&](const fs::path& each) { return is_at_or_below(each, spelt); });
  };
  const std::string& top = folder_.path().native();
  Strings& arguments = job_.action.arguments;
  Strings maps = {"-fmacro-prefix-map=" + top + "="};
  for (std::size_t i = 1; i < arguments.size(); ++i) {
    if (matches_any({"-fmacro-prefix-map=/*", "-ffile-prefix-map=/*"}, arguments[i]))
      maps.push_back("-fmacro-prefix-map=" + top + arguments[i].substr(arguments[i].find('/')));
    for (const std::string_view flag :
         {"-I", "-iquote", "-isystem", "-idirafter", "-include", "-imacros"}) {
      if (!arguments[i].starts_with(flag)) continue;
      const bool is_apart = arguments[i] == flag && i + 1 < arguments.size();
      std::string& word = arguments[is_apart ? ++i : i];
      const std::size_t start = is_apart ? 0 : flag.size();
      if (leads_to_change(word.substr(start)))
        word = word.substr(0, start) + redirect(word.substr(start));
      break;
    }
  }
  job_.source = redirect(job_.source);
  if (contains(join(arguments, " ") + job_.source, top)) append(arguments, maps);
}

void ShadowTree::fill(const fs::path& folder) const {
  fs::create_directories(inside(folder));
  const auto is_in_view = [&](const fs::path& real) {
    return opened_.contains(real) || originals_.contains(real);
  };
  std::error_code unlisted;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, unlisted)) {
    if (is_in_view(entry.path())) continue;
    std::error_code broken;
    const fs::path real = entry.is_symlink(broken) ? fs::canonical(entry, broken) : fs::path();
    fs::create_symlink(is_in_view(real) ? inside(real) : entry.path(), inside(entry.path()));
  }
}

}  // namespace jaxstack
