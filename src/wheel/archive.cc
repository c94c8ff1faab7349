#include "wheel/archive.h"

#include <set>

#include "util/interrupt.h"
#include "util/text.h"

namespace jaxstack {
namespace {

// Windows would also follow a backslash or a drive letter out of the target folder.
bool leaves_archive(const std::string& name) {
  return name.empty() || name[0] == '/' || name[0] == '\\' ||
         (name.size() > 2 && name.substr(1, 2) == ":/") || contains(split(name, "/\\"), "..");
}

constexpr zip_uint32_t kDeflateLevel = 6;

}  // namespace

Archive::Archive(const fs::path& path) : path_(path), zip_(nullptr, zip_discard) {
  if (fs::is_directory(path)) {
    throw usage_error(path.string() + " is a folder", "name the wheels in it, as in dist/*.whl");
  }
  const std::uint64_t file_size = File::open(path).size();
  int code = 0;
  zip_.reset(zip_open(path.c_str(), ZIP_RDONLY, &code));
  if (!zip_)
    throw invalid(code == ZIP_ER_NOZIP ? "it is cut short, or no zip archive"
                                       : "its directory is damaged");
  const auto count = static_cast<std::uint64_t>(zip_get_num_entries(handle(), 0));
  if (count > kMaxMembers) throw invalid(fmt::format("it has more than {} files", kMaxMembers));
  std::set<std::string> names;
  std::uint64_t size = 0;
  std::uint64_t packed_size = 0;
  for (std::uint64_t index = 0; index < count; ++index) {
    Member member = describe(index);
    if (member.name.ends_with('/')) continue;
    if (!names.insert(fs::path(member.name).lexically_normal()).second) {
      throw invalid(fmt::format("it holds {} twice", member.name));
    }
    size += std::min(member.size, kMaxBytes + 1);
    if (size > kMaxBytes)
      throw invalid(fmt::format("it claims to unpack to more than {} GiB", kMaxBytes >> 30));
    // Members that share their bytes are how a small archive is made to unpack without end.
    packed_size += std::min(member.packed_size, file_size + 1);
    if (packed_size > file_size) throw invalid("its files claim more bytes than it has");
    members_.push_back(std::move(member));
  }
}

Member Archive::describe(std::uint64_t index) const {
  zip_stat_t entry;
  // Python reads a name as CP437 unless it is flagged as UTF-8, and so must we.
  if (zip_stat_index(handle(), index, ZIP_FL_ENC_STRICT, &entry) != 0)
    throw invalid("its directory is damaged");
  Member member = {index,           entry.name, entry.size,
                   entry.comp_size, entry.crc,  entry.comp_method == ZIP_CM_DEFLATE};
  if (leaves_archive(member.name))
    throw invalid(fmt::format("the path `{}` leads out of it", member.name));
  if (entry.encryption_method != ZIP_EM_NONE ||
      (!member.is_deflated && entry.comp_method != ZIP_CM_STORE)) {
    throw invalid(member.name + " is encrypted, or compressed with something other than deflate");
  }
  constexpr std::uint64_t kBestRatio = 1032;  // Deflate's limit.
  if (member.is_deflated ? member.size / kBestRatio > member.packed_size
                         : member.size != member.packed_size) {
    throw invalid(
        fmt::format("{} claims an impossible size of {} bytes", member.name, member.size));
  }
  zip_uint8_t system = 0;
  zip_uint32_t attributes = 0;
  zip_file_get_external_attributes(handle(), index, 0, &system, &attributes);
  member.mode = system == ZIP_OPSYS_UNIX && (attributes >> 16 & 0111) != 0 ? 0755 : 0644;
  return member;
}

Error Archive::invalid(const std::string& problem) const {
  return Error(fmt::format("{} is not a valid wheel: {}", path_.string(), problem),
               "download it again, or check the step that packs it");
}

ArchiveWriter::ArchiveWriter(const fs::path& path)
    : path_(path), zip_(zip_open(path.c_str(), ZIP_CREATE | ZIP_TRUNCATE, nullptr), zip_discard) {
  if (!zip_) throw file_error("write", path);
  zip_register_cancel_callback_with_state(
      zip_.get(), [](zip_t*, void*) { return interrupted() ? 1 : 0; }, nullptr, nullptr);
}

void ArchiveWriter::copy(const Archive& source, const Member& member) {
  const zip_uint64_t index =
      add(member, zip_source_zip(zip_.get(), source.handle(), member.index, 0, 0, 0));
  if (!member.is_deflated) zip_set_file_compression(zip_.get(), index, ZIP_CM_STORE, 0);
}

void ArchiveWriter::add_file(const Member& like, const fs::path& content) {
  zip_set_file_compression(zip_.get(),
                           add(like, zip_source_file(zip_.get(), content.c_str(), 0, 0)),
                           ZIP_CM_DEFLATE, kDeflateLevel);
}

void ArchiveWriter::add_text(const Member& like, const std::string& content) {
  zip_set_file_compression(
      zip_.get(), add(like, zip_source_buffer(zip_.get(), content.data(), content.size(), 0)),
      ZIP_CM_DEFLATE, kDeflateLevel);
}

zip_uint64_t ArchiveWriter::add(const Member& like, zip_source_t* source) {
  const zip_int64_t added =
      source == nullptr ? -1
                        : zip_file_add(zip_.get(), like.name.c_str(), source, ZIP_FL_ENC_UTF_8);
  if (added < 0) {
    zip_source_free(source);
    throw failure();
  }
  const auto index = static_cast<zip_uint64_t>(added);
  // Noon, in the local time that libzip converts back from, is the same in every time zone.
  std::tm noon{};
  noon.tm_year = 80;
  noon.tm_mday = 1;
  noon.tm_hour = 12;
  noon.tm_isdst = -1;
  zip_file_set_mtime(zip_.get(), index, std::mktime(&noon), 0);
  zip_file_set_external_attributes(zip_.get(), index, 0, ZIP_OPSYS_UNIX,
                                   (S_IFREG | like.mode) << 16);
  return index;
}

void ArchiveWriter::finish() {
  if (zip_close(zip_.get()) != 0) {
    throw_if_interrupted();
    throw failure();
  }
  std::ignore = zip_.release();
}

Error ArchiveWriter::failure() const {
  const int number = zip_error_code_system(zip_get_error(zip_.get()));
  return number != 0
             ? file_error("write", path_, number)
             : Error(fmt::format("cannot write {}: {}", path_.string(), zip_strerror(zip_.get())));
}

}  // namespace jaxstack
