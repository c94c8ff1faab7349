#include "wheel/archive.h"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

#include <array>
#include <cstring>
#include <ctime>
#include <map>
#include <set>

#include "util/hash.h"
#include "util/interrupt.h"
#include "util/parallel.h"
#include "util/text.h"

namespace jaxstack {
namespace {

// Windows would also follow a backslash or a drive letter out of the target folder.
bool leaves_archive(const std::string& name) {
  return name.empty() || name[0] == '/' || name[0] == '\\' ||
         (name.size() > 2 && name.substr(1, 2) == ":/") || contains(split(name, "/\\"), "..");
}

bool lacks_its_end(const zip_error_t& error) {
#ifdef ZIP_ER_TRUNCATED_ZIP
  if (error.zip_err == ZIP_ER_TRUNCATED_ZIP) return true;
#endif
  return error.zip_err == ZIP_ER_NOZIP;
}

constexpr zip_uint32_t kDeflateLevel = 6;

}  // namespace

Archive::Archive(const fs::path& path, std::size_t buffer_bytes)
    : path_(path), buffer_(buffer_bytes), zip_(nullptr, zip_discard) {
  if (fs::is_directory(path)) {
    throw usage_error(path.string() + " is a folder", "name the wheels in it, as in dist/*.whl");
  }
  const std::uint64_t file_size = File::open(path).size();
  std::FILE* file = std::fopen(path.c_str(), "rbe");
  if (file == nullptr) throw file_error("read", path);
  std::setvbuf(file, buffer_.data(), _IOFBF, buffer_.size());
  zip_error_t error = {};
  zip_source_t* source = zip_source_filep_create(file, 0, 0, &error);
  zip_.reset(zip_open_from_source(source, ZIP_RDONLY, &error));
  if (!zip_) {
    zip_source_free(source);
    throw invalid(lacks_its_end(error) ? "it is cut short, or no zip archive"
                                       : "its directory is damaged");
  }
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

// Yields the member in numbered pieces. libzip finds its bytes, and ISA-L, which is twice as fast
// as zlib and whose state is plain data, inflates them.
class MemberReader::Stream {
 public:
  static constexpr std::uint64_t kPieceBytes = 1 << 20;
  static constexpr std::uint64_t kHeld = 8;

  Stream(const Archive& archive, const Member& member)
      : archive_(archive),
        member_(member),
        packed_(zip_fopen_index(archive.handle(), member.index, ZIP_FL_COMPRESSED), zip_fclose),
        input_(std::min<std::uint64_t>(member.packed_size, 256 << 10)) {
    if (!packed_) throw damaged();
    isal_inflate_init(&now_.inflater);
    held_.fill(kNone);
  }

  std::uint64_t piece_count() const {
    return std::max<std::uint64_t>(1, (member_.size + kPieceBytes - 1) / kPieceBytes);
  }

  // Stays valid until the piece `kHeld` further on is read.
  std::string_view piece(std::uint64_t number) {
    if (held_[number % kHeld] != number) {
      go_near(number);
      while (now_.piece <= number) read_next();
    }
    return buffers_[number % kHeld];
  }

  Error damaged() const { return archive_.invalid(member_.name + " is damaged"); }

 private:
  struct Position {  // NOLINT(*-member-init): isal_inflate_init sets what matters of 87 KB
    std::uint64_t piece = 0;
    std::uint64_t packed_offset = 0;
    inflate_state inflater;
  };

  static constexpr std::uint64_t kMaxNotes = 128;
  static constexpr std::uint64_t kNone = ~std::uint64_t{0};

  void go_near(std::uint64_t number) {
    if (number == now_.piece) return;
    const auto after = notes_.upper_bound(number);
    if (!member_.is_deflated) {
      now_.piece = number;
      now_.packed_offset = number * kPieceBytes;
    } else if (after != notes_.begin() &&
               (number < now_.piece || std::prev(after)->first > now_.piece)) {
      now_ = std::prev(after)->second;
      now_.packed_offset -= std::exchange(now_.inflater.avail_in, 0);
    } else {
      return;
    }
    if (zip_fseek(packed_.get(), static_cast<zip_int64_t>(now_.packed_offset), SEEK_SET) != 0)
      throw damaged();
  }

  void read_packed(void* buffer, std::uint64_t count) {
    if (zip_fread(packed_.get(), buffer, count) != static_cast<zip_int64_t>(count)) throw damaged();
    now_.packed_offset += count;
  }

  // Returns how many bytes came, which is fewer only at the end of the stream.
  std::size_t inflate(char* output, std::size_t size) {
    inflate_state& inflater = now_.inflater;
    inflater.next_out = reinterpret_cast<std::uint8_t*>(output);
    inflater.avail_out = static_cast<std::uint32_t>(size);
    while (inflater.avail_out > 0 && inflater.block_state != ISAL_BLOCK_FINISH) {
      if (inflater.avail_in == 0) {
        inflater.next_in = input_.data();
        inflater.avail_in = static_cast<std::uint32_t>(
            std::min<std::uint64_t>(input_.size(), member_.packed_size - now_.packed_offset));
        read_packed(input_.data(), inflater.avail_in);
      }
      const auto before = std::tuple(inflater.avail_in, inflater.avail_out, inflater.block_state);
      if (isal_inflate(&inflater) != ISAL_DECOMP_OK ||
          before == std::tuple(inflater.avail_in, inflater.avail_out, inflater.block_state)) {
        throw damaged();
      }
    }
    return size - inflater.avail_out;
  }

  void read_next() {
    throw_if_interrupted();
    std::string& buffer = buffers_[now_.piece % kHeld];
    held_[now_.piece % kHeld] = kNone;
    buffer.resize(std::min(kPieceBytes, member_.size - now_.piece * kPieceBytes));
    // From 1.10 on, libzip gives no bytes at all for an empty member.
    if (member_.is_deflated && member_.size > 0) {
      if (piece_count() > kHeld && now_.piece % (piece_count() / kMaxNotes + 1) == 0)
        notes_.try_emplace(now_.piece, now_);
      char extra = 0;
      if (inflate(buffer.data(), buffer.size()) != buffer.size() ||
          (now_.piece + 1 == piece_count() && inflate(&extra, 1) != 0)) {
        throw damaged();
      }
    } else {
      read_packed(buffer.data(), buffer.size());
    }
    held_[now_.piece % kHeld] = now_.piece;
    ++now_.piece;
  }

  const Archive& archive_;
  const Member& member_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> packed_;
  std::vector<std::uint8_t> input_;
  Position now_;
  std::map<std::uint64_t, Position> notes_;
  std::array<std::string, kHeld> buffers_;
  std::array<std::uint64_t, kHeld> held_{};
};

MemberReader::MemberReader(const Archive& archive, const Member& member)
    : archive_(archive), member_(member), stream_(std::make_unique<Stream>(archive, member)) {}

MemberReader::~MemberReader() = default;

std::string MemberReader::name() const {
  return fmt::format("{} in {}", member_.name, archive_.path().string());
}

void MemberReader::read_at(std::uint64_t offset, void* buffer, std::size_t size) const {
  if (offset > member_.size || size > member_.size - offset)
    throw Error(name() + " ends too early");
  for (std::size_t done = 0; done < size;) {
    const std::uint64_t at = offset + done;
    done += stream_->piece(at / Stream::kPieceBytes)
                .copy(static_cast<char*>(buffer) + done, size - done, at % Stream::kPieceBytes);
  }
}

std::string MemberReader::verify() const {
  Sha256 hash;
  std::uint32_t crc = 0;
  const auto digest = [&](std::string_view piece) {
    hash.update(piece);
    crc = crc32_gzip_refl(crc, reinterpret_cast<const unsigned char*>(piece.data()), piece.size());
  };
  if (stream_->piece_count() == 1) {
    digest(stream_->piece(0));
  } else {
    // Hashing takes nearly as long as inflating, so another thread does it.
    Conveyor<std::string_view> hasher(Stream::kHeld - 1, digest);
    for (std::uint64_t next = 0; next < stream_->piece_count(); ++next)
      hasher.put(stream_->piece(next));
  }
  if (crc != member_.crc) throw stream_->damaged();
  return hash.finish();
}

std::string MemberReader::text() const {
  if (member_.size > kMaxTextFileBytes) throw archive_.invalid(member_.name + " is absurdly large");
  verify();
  std::string content(member_.size, '\0');
  read_at(0, content.data(), content.size());
  return content;
}

ArchiveWriter::ArchiveWriter(const fs::path& path)
    : path_(path),
      buffer_(Archive::kBulkBuffer),
      file_(std::fopen(path.c_str(), "wbe"), std::fclose),
      zip_(nullptr, zip_discard) {
  if (!file_) throw file_error("write", path);
  std::setvbuf(file_.get(), buffer_.data(), _IOFBF, buffer_.size());
  zip_source_t* target = zip_source_function_create(
      [](void* self, void* data, zip_uint64_t size, zip_source_cmd_t command) {
        return static_cast<ArchiveWriter*>(self)->serve(data, size, command);
      },
      this, nullptr);
  zip_.reset(zip_open_from_source(target, ZIP_CREATE | ZIP_TRUNCATE, nullptr));
  if (!zip_) throw file_error("write", path, ENOMEM);
  zip_register_cancel_callback_with_state(
      zip_.get(), [](zip_t*, void*) { return interrupted() ? 1 : 0; }, nullptr, nullptr);
}

// libzip's own file is written four kilobytes at a time, which takes three times as long.
zip_int64_t ArchiveWriter::serve(void* data, zip_uint64_t size, zip_source_cmd_t command) {
  const auto checked = [this](bool succeeded, zip_int64_t result) -> zip_int64_t {
    if (!succeeded) zip_error_set(&error_, ZIP_ER_WRITE, errno);
    return succeeded ? result : -1;
  };
  switch (command) {
    case ZIP_SOURCE_SUPPORTS:
      return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_WRITE:
      return checked(std::fwrite(data, 1, size, file_.get()) == size,
                     static_cast<zip_int64_t>(size));
    case ZIP_SOURCE_SEEK_WRITE: {
      const auto* place = static_cast<const zip_source_args_seek_t*>(data);
      return checked(fseeko(file_.get(), place->offset, place->whence) == 0, 0);
    }
    case ZIP_SOURCE_TELL_WRITE:
      return ftello(file_.get());
    case ZIP_SOURCE_COMMIT_WRITE:
      return checked(std::fclose(file_.release()) == 0, 0);
    case ZIP_SOURCE_ERROR:
      return zip_error_to_data(&error_, data, size);
    default:
      return 0;  // There is nothing to read.
  }
}

void ArchiveWriter::copy(const Archive& source, const Member& member) {
  // From 1.10 on, libzip would copy it as a deflate stream of no bytes, which uv refuses.
  if (member.size == 0) {
    zip_set_file_compression(zip_.get(), add(member, zip_source_buffer(zip_.get(), "", 0, 0)),
                             ZIP_CM_STORE, 0);
    return;
  }
#if LIBZIP_VERSION_MAJOR * 100 + LIBZIP_VERSION_MINOR >= 110
  zip_source_t* packed = zip_source_zip_file(zip_.get(), source.handle(), member.index,
                                             ZIP_FL_COMPRESSED, 0, -1, nullptr);
#else
  zip_source_t* packed = zip_source_zip(zip_.get(), source.handle(), member.index, 0, 0, 0);
#endif
  const zip_uint64_t index = add(member, packed);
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
