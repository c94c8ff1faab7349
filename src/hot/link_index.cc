#include "hot/link_index.h"

#include "binary/elf_file.h"
#include "graft/refusal.h"
#include "util/hash.h"
#include "util/interrupt.h"

namespace jaxstack {
namespace {

// The number in the name is the format's version.
fs::path link_index_path(const LinkJob& job) {
  return job.folder / fmt::format("index-2-{}", job.outputs.finished);
}

std::optional<Mention> mention_in(const ObjectSymbol& symbol) {
  if (symbol.type == STT_FILE) return Mention::source;
  if (!symbol.is_named()) return std::nullopt;
  if (!symbol.is_global()) {
    const bool is_unique = symbol.name.starts_with("_Z") || symbol.name.starts_with("GCC_except");
    return is_unique ? std::nullopt : std::optional(Mention::local);
  }
  if (symbol.is_defined) return symbol.is_strong() ? Mention::definition : Mention::weak_definition;
  return symbol.is_strong() ? Mention::reference : Mention::weak_reference;
}

std::vector<IndexRow> read_mentions(const LinkJob& job) {
  // Untouched pages cost nothing, while growing would hold the rows twice.
  constexpr std::size_t kRowsPerObject = 2000;
  std::vector<IndexRow> mentions;
  mentions.reserve(std::min<std::size_t>(job.step.objects.size(), 10'000) * kRowsPerObject);
  for (std::uint32_t i = 0; i < job.step.objects.size(); ++i) {
    throw_if_interrupted();
    const std::string& path = job.step.objects[i];
    job.outputs.require_unchanged(path);
    if (!ElfFile::is_elf(job.outputs.execution_root / path))
      throw CannotGraft(refused::kNotElf, fs::path(path).filename().string());
    const ObjectFile object(job.outputs.execution_root / path);
    if (job.outputs.is_newer(object.file().info())) throw NeedsBazel(refused::kBuildRunning);
    for (const ObjectSymbol& symbol : object.symbols()) {
      if (const auto mention = mention_in(symbol))
        mentions.push_back({crc64(symbol.name), i, static_cast<std::uint32_t>(*mention)});
    }
  }
  return mentions;
}

// `mentions` are sorted.
std::vector<IndexRow> needs_in(IndexRows mentions) {
  std::vector<IndexRow> needs;
  for (auto begin = mentions.begin(), end = begin; begin != mentions.end(); begin = end) {
    end =
        std::find_if(begin, mentions.end(), [&](const auto& row) { return row.key != begin->key; });
    const std::optional<std::uint32_t> definer = first_definer({begin, end});
    for (auto row = begin; definer && row != end; ++row) {
      if (mention_of(*row) == Mention::reference) needs.push_back({row->index, *definer, 0});
    }
  }
  return needs;
}

}  // namespace

std::optional<std::uint32_t> first_definer(IndexRows mentions) {
  for (const Mention wanted : {Mention::definition, Mention::weak_definition}) {
    for (const IndexRow& row : mentions) {
      if (mention_of(row) == wanted) return row.index;
    }
  }
  return std::nullopt;
}

bool LinkIndex::exists(const LinkJob& job) { return fs::exists(link_index_path(job)); }

void LinkIndex::ensure(const LinkJob& job) {
  if (exists(job)) return;
  for (const fs::path& earlier : glob_paths(escape_pattern(job.folder) + "/index-*"))
    fs::remove(earlier);
  RowTablesWriter writer(link_index_path(job));
  std::vector<IndexRow> mentions = read_mentions(job);
  writer.add(mentions);
  std::vector<IndexRow> needs = needs_in(mentions);
  writer.add(needs);
  writer.finish();
}

LinkIndex::LinkIndex(const LinkJob& job) : tables_(link_index_path(job)) {}

}  // namespace jaxstack
