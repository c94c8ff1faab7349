#include "binary/byte_edit.h"

#include <functional>
#include <future>
#include <memory>

#include "util/interrupt.h"

namespace jaxstack {
namespace {

using Output = std::function<void(std::uint64_t offset, std::string_view bytes)>;

// Hands over `size` bytes of the source from `from`, as if they were at `to`. Past the end of
// the source they are zero.
void emit_range(const File& source, std::uint64_t from, std::uint64_t to, std::uint64_t size,
                const Output& output) {
  constexpr std::uint64_t kPiece = sizeof(ReadBuffer);
  if (size == 0) return;
  const std::uint64_t end = source.size();
  const auto buffer = std::make_unique_for_overwrite<ReadBuffer>();
  auto& piece = buffer->bytes;
  for (std::uint64_t done = 0; done < size; done += kPiece) {
    throw_if_interrupted();
    const std::uint64_t count = std::min(kPiece, size - done);
    const std::uint64_t present = std::min(count, end - std::min(end, from + done));
    source.read_at(from + done, piece.data(), present);
    std::fill(piece.data() + present, piece.data() + count, '\0');
    output(to + done, {piece.data(), count});
  }
}

std::uint64_t emit_edit(const File& source, const ByteEdit& edit, const Output& output) {
  emit_range(source, edit.copy_from, edit.offset, edit.copy_size, output);
  output(edit.offset + edit.copy_size, edit.bytes);
  return edit.offset + edit.copy_size + edit.bytes.size();
}

}  // namespace

std::vector<ByteEdit> in_file_order(std::vector<ByteEdit> edits) {
  std::sort(edits.begin(), edits.end(),
            [](const ByteEdit& a, const ByteEdit& b) { return a.offset < b.offset; });
  return edits;
}

void write_edits(const File& source, std::span<const ByteEdit> edits, const File& target) {
  for (const ByteEdit& edit : edits) {
    emit_edit(source, edit, [&](std::uint64_t offset, std::string_view bytes) {
      target.write_at(offset, bytes);
    });
  }
}

void hash_with_edits(const File& source, std::span<const ByteEdit> edits, std::uint64_t from,
                     Sha256& hash) {
  const Output output = [&](std::uint64_t, std::string_view bytes) { hash.update(bytes); };
  std::uint64_t at = from;
  for (const ByteEdit& edit : edits) {
    if (edit.offset < at) throw Error(source.path().string() + " has tables that overlap");
    emit_range(source, at, at, edit.offset - at, output);
    at = emit_edit(source, edit, output);
  }
  if (at < source.size()) emit_range(source, at, at, source.size() - at, output);
}

std::string copy_with_edits(const File& source, const std::vector<ByteEdit>& edits,
                            const File& target) {
  Sha256 hash;
  // Hashing reads the source too, so it need not wait for the copy.
  auto hashed = std::async(std::launch::async, [&] { hash_with_edits(source, edits, 0, hash); });
  target.copy_from(source);
  write_edits(source, edits, target);
  hashed.get();
  return hash.finish();
}

}  // namespace jaxstack
