// The proof that a library was linked from an object, where nothing else of its build is at hand.
//
// A graft onto a published library mixes our code with its maker's. That is sound only if our
// compiler, flags and headers give what theirs gave, and no version number can promise that. So the
// unedited source is compiled here, and must turn out to be what the library holds.
//
// A linker copies an object's sections, fills in the fields that relocations name, and changes
// little else. So each section that the library kept must be there byte for byte outside those
// fields, and each field, read back, must lead to what its relocation names.
//
// The symbol table gives the first addresses: those of the object's global definitions, and of all
// that stands under its file symbol. A field that names a global is checked against the library's
// symbol of that name. A field that names a part of the object tells where that part is, and so
// strings, constants, jump tables and exception tables, which have no names, are found and compared
// in turn. A part that is found twice must be found at one address. Frames are found through the
// library's index of them.
//
// Three things may rightly differ, and are allowed for. An inline function may have been taken from
// another object, and then is not compared. Strings and constants are merged one by one, so only
// the one that is referred to is compared. And a load through the offset table may have been
// rewritten to a direct one.
//
// The converse is checked too: a function under the file symbol that the object lacks is a
// mismatch, since it could reach the object's statics behind a graft's back.

#include "graft/proof.h"

#include <cstring>
#include <unordered_set>

#include "graft/frames.h"

namespace jaxstack {
namespace {

// What differs under one file symbol. It is a Mismatch unless another fits.
struct Difference {
  std::string_view symbol;
  std::string what;
  std::string cause = {};
};

// Where a field leads: to an address, or to that far from a symbol that the loader looks up.
struct Destination {
  std::uint64_t address = 0;
  std::uint32_t dynamic = 0;
};

std::uint64_t widened(std::int64_t distance) { return static_cast<std::uint64_t>(distance); }

bool is_mangled_function(const BaseLibrary& library, const Elf64_Sym& symbol) {
  return ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && library.name_of(symbol).starts_with("_Z");
}

// Proves the object under one of the file symbols that have its name.
class Prover {
 public:
  Prover(const BaseLibrary& library, const ObjectFile& object, const ObjectFrames& frames,
         std::uint32_t file_number)
      : library_(library), object_(object), frames_(frames), owners_(object.sections().size()) {
    proof_.file_number = file_number;
    proof_.addresses.resize(object.sections().size());
  }

  Proof prove() {
    // Functions first, so that a message names one where it can.
    for (const bool functions : {true, false}) {
      for (const ObjectSymbol& symbol : object_.symbols()) {
        if (symbol.is_named() && symbol.section != 0 && (symbol.type == STT_FUNC) == functions)
          start_from(symbol);
      }
    }
    for (std::size_t i = 0; i < waiting_.size(); ++i) compare_section(waiting_[i]);
    for (const ObjectSymbol& symbol : object_.symbols()) {
      if (symbol.type == STT_FUNC && proof_.addresses[symbol.section]) count_function(symbol);
    }
    check_initializers();
    return std::move(proof_);
  }

  bool is_empty() const { return waiting_.empty(); }

 private:
  Difference differs(std::string what, std::string cause = "") const {
    return {subject_, std::move(what), std::move(cause)};
  }

  bool has_flag(std::uint32_t section, std::uint64_t flag) const {
    return (object_.section(section).sh_flags & flag) != 0;
  }

  // Null unless the library surely has this very definition.
  const Elf64_Sym* kept_symbol(const ObjectSymbol& symbol) const {
    const Elf64_Sym* found = nullptr;
    for (const IndexRow& row : library_.symbols(symbol.name)) {
      if (row.detail != proof_.file_number && (!symbol.is_strong() || library_.tells_origin(row)))
        continue;
      if (std::exchange(found, &library_.symbol(row)) != nullptr) return nullptr;
    }
    return found;
  }

  void start_from(const ObjectSymbol& symbol) {
    // Clang numbers these by all of a file's functions, kept or not. Their frames lead to them.
    if (symbol.name.starts_with("GCC_except_table")) return;
    const Elf64_Sym* kept = kept_symbol(symbol);
    if (kept == nullptr || !has_flag(symbol.section, SHF_ALLOC)) return;
    // Without a file symbol, a local name or an inline function may be another object's.
    if (object_.source_name().empty() && !symbol.is_strong() &&
        (!symbol.is_global() || kept->st_size != symbol.size))
      return;
    subject_ = symbol.name;
    if (kept->st_size != symbol.size) {
      throw differs(fmt::format("has {} bytes, and {} in the library", symbol.size, kept->st_size));
    }
    if (symbol.is_global()) proof_.globals[symbol.name] = kept;
    locate(symbol.section, symbol.value, kept->st_value);
  }

  // The byte at that offset in a section is at that address.
  void locate(std::uint32_t section, std::uint64_t offset, std::uint64_t address) {
    if (has_flag(section, SHF_MERGE)) return compare_merged(section, offset, address);
    std::optional<std::uint64_t>& known = proof_.addresses[section];
    if (known && *known != address - offset) throw differs("refers to something else");
    if (known) return;
    known = address - offset;
    owners_[section] = subject_;
    waiting_.push_back(section);
  }

  void compare_merged(std::uint32_t section, std::uint64_t offset, std::uint64_t address) const {
    const Elf64_Shdr& header = object_.section(section);
    const std::uint64_t unit = std::max<std::uint64_t>(header.sh_entsize, 1);
    const std::string_view rest =
        object_.text(&header).substr(std::min(offset - offset % unit, header.sh_size));
    const bool is_text = has_flag(section, SHF_STRINGS);
    std::uint64_t size = unit;
    while (is_text && size < rest.size() &&
           rest.substr(size - unit, unit).find_first_not_of('\0') != std::string_view::npos)
      size += unit;
    const std::string_view ours = rest.substr(0, size);
    address -= offset % unit;
    if (library_.bytes_at(address, ours.size()) == ours) return;
    if (!is_text) throw differs("uses another constant");
    constexpr std::size_t kMostShown = 100;
    std::string_view text = library_.bytes_at(address, kMostShown);
    const std::string_view theirs = take_until(text, '\0');
    const std::string_view shown = ours.substr(0, std::min(ours.size() - 1, kMostShown));
    const bool is_path =
        shown != theirs && contains(shown, ".") &&
        fs::path(std::string(shown)).filename() == fs::path(std::string(theirs)).filename();
    throw differs(
        fmt::format("has the string \"{}\" where the library has \"{}\"", shown, theirs),
        is_path ? "the command names that file by another path than the release did" : "");
  }

  void compare_section(std::uint32_t section) {
    subject_ = owners_[section];
    std::uint64_t address = *proof_.addresses[section];
    const Elf64_Shdr& header = object_.section(section);
    std::uint64_t present = header.sh_size;
    if (has_flag(section, SHF_TLS)) {
      const Elf64_Phdr* block = library_.elf().find_segment(PT_TLS);
      if (block == nullptr) throw differs("is not thread-local in the library");
      present = std::min(present, block->p_filesz - std::min(block->p_filesz, address));
      address += block->p_vaddr;
    }
    const std::string_view theirs = library_.bytes_at(address, present);
    what_ = has_flag(section, SHF_EXECINSTR) ? "has other code"
            : object_.section_name(section).starts_with(".gcc_except_table")
                ? "has another exception table"
                : "has other data";
    if (header.sh_type == SHT_NOBITS) {
      if (theirs.find_first_not_of('\0') != std::string_view::npos) throw differs(what_);
      return;
    }
    compare(object_.content(section, 0, header.sh_size), theirs, address,
            object_.relocations(section), 0);
    what_ = "has another frame for unwinding";
    for (const ObjectFrames::Frame* frame : frames_.of(section)) compare_frame(*frame, address);
  }

  void compare_frame(const ObjectFrames::Frame& frame, std::uint64_t code) {
    const std::optional<std::uint64_t> address = library_.frame_of(code + frame.function);
    if (!address) throw differs(what_);
    compare_entry(frame, *address);
    compare_entry(frames_.by_offset.at(frame.common),
                  *address + 4 - read<std::uint32_t>(*address + 4));
  }

  // Past its length and its link to the shared entry. Linkers pad entries with zeros as they like.
  void compare_entry(const ObjectFrames::Frame& frame, std::uint64_t address) {
    constexpr std::uint64_t kHead = ObjectFrames::kFunctionField;
    const std::uint64_t size = std::uint64_t{read<std::uint32_t>(address)} + 4;
    if (size < kHead || frame.size < kHead) throw differs(what_);
    std::string ours = object_.content(frames_.section, frame.offset + kHead, frame.size - kHead);
    const std::string_view theirs = library_.bytes_at(address + kHead, size - kHead);
    ours.resize(std::max(ours.size(), theirs.size()));
    compare(std::move(ours), theirs, address + kHead, frame.relocations, frame.offset + kHead);
  }

  // `ours` starts at `start` in its section. Where `theirs` is shorter, the library has zeros.
  void compare(std::string ours, std::string_view theirs, std::uint64_t address,
               std::span<const Elf64_Rela> relocations, std::uint64_t start) {
    std::string kept(theirs);
    kept.resize(ours.size());
    std::vector<Elf64_Rela> fields;
    for (Elf64_Rela field : relocations) {
      if (ELF64_R_TYPE(field.r_info) == R_X86_64_NONE) continue;
      field.r_offset -= start;
      const std::uint64_t width = ELF64_R_TYPE(field.r_info) == R_X86_64_64 ? 8 : 4;
      if (field.r_offset >= ours.size() || width > ours.size() - field.r_offset)
        throw differs(what_);
      if (is_through_table(field)) field = undo_relaxation(field, ours, kept);
      ours.replace(field.r_offset, width, kept, field.r_offset, width);
      fields.push_back(field);
    }
    if (ours != kept) throw differs(what_);
    for (const Elf64_Rela& field : fields) follow(field, address + field.r_offset);
  }

  static bool is_through_table(const Elf64_Rela& field) {
    const auto type = ELF64_R_TYPE(field.r_info);
    return type == R_X86_64_GOTPCREL || type == R_X86_64_GOTPCRELX ||
           type == R_X86_64_REX_GOTPCRELX;
  }

  // Rewrites our instruction as the linker has its own, and returns the relocation that it then
  // has.
  static Elf64_Rela undo_relaxation(Elf64_Rela field, std::string& ours, std::string_view kept) {
    if (field.r_offset < 2) return field;
    const std::size_t at = field.r_offset - 2;
    const std::string_view was = std::string_view(ours).substr(at, 2);
    const std::string_view now = kept.substr(at, 6);
    if (was[0] == '\x8b' && now[0] == '\x8d') {  // mov to lea
      ours[at] = now[0];
    } else if (was == "\xff\x15" && now.starts_with("\x67\xe8")) {  // call, with a prefix
      ours.replace(at, 2, now.substr(0, 2));
    } else if (was == "\xff\x25" && now[0] == '\xe9' && now.ends_with('\x90')) {  // jmp and nop
      ours.replace(at, 6, now);
      --field.r_offset;
    } else {
      return field;
    }
    field.r_info = ELF64_R_INFO(ELF64_R_SYM(field.r_info), R_X86_64_PC32);
    return field;
  }

  template <typename T>
  T read(std::uint64_t address) const {
    T value = 0;
    const std::string_view bytes = library_.bytes_at(address, sizeof value);
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), bytes.size());
    return value;
  }

  // What the eight bytes there hold once the library is loaded.
  Destination pointer_at(std::uint64_t address) const {
    const std::vector<Elf64_Rela> found = library_.relocations_between(address, address + 1);
    if (found.empty()) return {read<std::uint64_t>(address)};
    return {widened(found[0].r_addend), static_cast<std::uint32_t>(ELF64_R_SYM(found[0].r_info))};
  }

  // The dynamic symbol that a stub of the procedure table jumps to; zero if that is no stub.
  std::uint32_t stub_at(std::uint64_t address) const {
    for (const std::string_view jump :
         {"\xff\x25", "\xf3\x0f\x1e\xfa\xff\x25", "\xf3\x0f\x1e\xfa\xf2\xff\x25"}) {
      if (library_.bytes_at(address, jump.size()) != jump) continue;
      const std::uint64_t field = address + jump.size();
      return pointer_at(field + 4 + widened(read<std::int32_t>(field))).dynamic;
    }
    return 0;
  }

  void follow(const Elf64_Rela& field, std::uint64_t place) {
    const std::uint64_t addend = widened(field.r_addend);
    const std::uint64_t value = widened(read<std::int32_t>(place)) - addend;
    const auto type = static_cast<std::uint32_t>(ELF64_R_TYPE(field.r_info));
    if (type == R_X86_64_PC32 || type == R_X86_64_PLT32) {
      arrive(field, {place + value});
    } else if (type == R_X86_64_DTPOFF32) {
      arrive(field, {value});
    } else if (is_through_table(field) || type == R_X86_64_GOTTPOFF) {
      // The addend is the instruction's, and not the symbol's.
      arrive({field.r_offset, field.r_info, 0}, pointer_at(place + value));
    } else if (type == R_X86_64_TLSGD) {
      arrive({field.r_offset, field.r_info, 0}, pointer_at(place + value + 8));
    } else if (type == R_X86_64_64) {
      const Destination pointer = pointer_at(place);
      arrive(field, {pointer.address - addend, pointer.dynamic});
    } else if (type != R_X86_64_TLSLD) {
      throw CannotGraft(refused::kUnreadableRelocation, object_.source_name(), type);
    }
  }

  // The field's symbol, without the addend, is there.
  void arrive(const Elf64_Rela& field, Destination destination) {
    const ObjectSymbol& symbol = object_.symbol_of(field);
    if (symbol.is_global()) {
      if (is_there(symbol, destination, ELF64_R_TYPE(field.r_info) == R_X86_64_PLT32)) return;
      throw differs(fmt::format("refers to {}, and to something else in the library",
                                describe_symbol(symbol.name)));
    }
    if (destination.dynamic != 0 || symbol.section == 0) throw differs("refers to something else");
    // In a merged section, a section symbol's addend chooses the piece.
    const std::uint64_t into = symbol.type == STT_SECTION && has_flag(symbol.section, SHF_MERGE)
                                   ? widened(field.r_addend)
                                   : 0;
    locate(symbol.section, symbol.value + into, destination.address + into);
  }

  bool is_there(const ObjectSymbol& symbol, Destination destination, bool is_call) {
    const std::uint32_t dynamic = library_.find_dynamic(symbol.name);
    if (destination.dynamic != 0) return destination.dynamic == dynamic && destination.address == 0;
    const IndexRows rows = library_.symbols(symbol.name);
    for (const IndexRow& row : rows) {
      const Elf64_Sym& kept = library_.symbol(row);
      if (kept.st_value != destination.address) continue;
      proof_.globals[symbol.name] = &kept;
      proof_.binds_functions |= is_call && dynamic != 0 && !symbol.is_defined &&
                                ELF64_ST_VISIBILITY(kept.st_other) == STV_DEFAULT;
      return true;
    }
    if (dynamic != 0) return stub_at(destination.address) == dynamic;
    // Linkers differ in what they put for a weak reference that nothing meets.
    return !symbol.is_defined && !symbol.is_strong() && rows.empty();
  }

  void count_function(const ObjectSymbol& function) {
    ++proof_.functions;
    subject_ = function.name;
    if (frames_.of(function.section).empty() &&
        library_.frame_of(*proof_.addresses[function.section] + function.value))
      throw differs("has no frame for unwinding, and has one in the library");
  }

  // No linker drops an initialiser, other than a second copy of an inline variable's.
  void check_initializers() {
    std::unordered_set<std::uint64_t> listed;
    for (const Elf64_Rela& entry : library_.initializers()) listed.insert(widened(entry.r_addend));
    for (std::uint32_t i = 1; i < object_.sections().size() && !is_empty(); ++i) {
      if (object_.section(i).sh_type != SHT_INIT_ARRAY || has_flag(i, SHF_GROUP)) continue;
      for (const Elf64_Rela& entry : object_.relocations(i)) {
        const ObjectSymbol& symbol = object_.symbol_of(entry);
        const std::optional<std::uint64_t> code = proof_.addresses[symbol.section];
        subject_ = object_.source_name();
        if (!symbol.is_global() &&
            (!code || !listed.contains(*code + symbol.value + widened(entry.r_addend))))
          throw differs("has an initialiser that the library does not run");
      }
    }
  }

  const BaseLibrary& library_;
  const ObjectFile& object_;
  const ObjectFrames& frames_;
  Proof proof_;
  std::vector<std::string_view> owners_;  // By section: the symbol through which it was found.
  std::vector<std::uint32_t> waiting_;
  std::string_view subject_;  // The symbol that is being compared, and the words if it differs.
  const char* what_ = "";
};

// How well one file symbol's definitions fit an object.
struct Fit {
  std::uint32_t file_number = 0;
  std::size_t shared_globals = 0;
  std::size_t shared_functions = 0;
  std::vector<std::string_view> foreign_functions = {};
};

// Those that may be the object's, where several sources of a library have one name.
std::vector<Fit> fitting_files(const BaseLibrary& library, const ObjectFile& object) {
  std::unordered_map<std::string_view, bool> is_strong;
  bool has_global_of_no_file = false;
  for (const ObjectSymbol& symbol : object.symbols()) {
    if (!symbol.is_named() || !symbol.is_defined) continue;
    is_strong[symbol.name] = symbol.is_strong();
    for (const IndexRow& row : symbol.is_strong() ? library.symbols(symbol.name) : IndexRows()) {
      // A stripped member of an archive stands under the file symbol of whatever came before it.
      if (object.source_name().empty()) return {{row.detail}};
      has_global_of_no_file = has_global_of_no_file || !library.tells_origin(row);
    }
  }
  std::vector<Fit> fits;
  for (const IndexRow& file : library.file_symbols(object.source_name())) {
    Fit fit = {file.detail};
    std::optional<std::size_t> before_runtime;
    for (const Elf64_Sym& symbol : library.symbols_of_file(file.detail).subspan(1)) {
      const std::string_view name = library.name_of(symbol);
      const auto ours = is_strong.find(name);
      if (ours != is_strong.end()) {
        before_runtime.reset();
        fit.shared_globals += ours->second ? 1U : 0U;
        fit.shared_functions += is_mangled_function(library, symbol) ? 1U : 0U;
        continue;
      }
      if (!before_runtime && (name.starts_with("__cxa_") || is_wholly_standard(name)))
        before_runtime = fit.foreign_functions.size();
      if (is_mangled_function(library, symbol)) fit.foreign_functions.push_back(name);
    }
    // The stripped members of a static C++ library may follow.
    if (before_runtime) fit.foreign_functions.resize(*before_runtime);
    if (fit.shared_globals != 0) return {fit};
    if (has_global_of_no_file || fit.shared_functions >= fit.foreign_functions.size())
      fits.push_back(std::move(fit));
  }
  std::stable_sort(fits.begin(), fits.end(), [](const Fit& left, const Fit& right) {
    return left.shared_functions > right.shared_functions;
  });
  return fits;
}

}  // namespace

bool is_wholly_standard(std::string_view name) {
  static const Strings words = {"bool",  "char",   "const",    "double", "float", "int",  "long",
                                "short", "signed", "unsigned", "void",   "true",  "false"};
  const Strings parts = split(spell_symbol(name), "<>(),*& ");
  return name.starts_with("_Z") &&
         std::all_of(parts.begin(), parts.end(), [](const std::string& part) {
           return matches_any({"std::*", "__gnu_cxx::*", "::*", "[0-9]*", "[[]abi:*"}, part) ||
                  contains(words, part);
         });
}

std::optional<Proof> prove(const BaseLibrary& library, const ObjectFile& object) {
  const ObjectFrames frames(object);
  std::optional<Proof> proof;
  std::optional<Difference> difference;
  for (const Fit& fit : fitting_files(library, object)) {
    try {
      Prover prover(library, object, frames, fit.file_number);
      Proof found = prover.prove();
      if (prover.is_empty()) continue;
      if (!fit.foreign_functions.empty())
        throw Difference{fit.foreign_functions[0], "is only in the library"};
      if (proof && proof->addresses != found.addresses)
        throw ambiguous_symbol(object.source_name());
      if (!proof) proof = std::move(found);
    } catch (const Difference& found) {
      if (!difference) difference = found;
    }
  }
  if (proof || !difference) return proof;
  throw Mismatch(describe_symbol(difference->symbol) + " " + difference->what, difference->cause);
}

}  // namespace jaxstack
