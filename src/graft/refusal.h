#pragma once

#include <stdexcept>

#include "binary/object_file.h"

namespace jaxstack {

// Every reason for which a quick way gives up, each with its wording as a clause.
namespace refused {

struct Cause {
  const char* wording;
};

// No graft is sure to do what a link would.
inline constexpr Cause kNeededNow = {"{} is needed now"};
inline constexpr Cause kNoLongerNeeded = {"{} is no longer needed"};
inline constexpr Cause kMayBeLeftOut = {"{} may not be in it"};
inline constexpr Cause kOtherOrder = {"a link takes its objects in another order now"};
inline constexpr Cause kMustBeLinked = {"{} must be linked in"};
inline constexpr Cause kMismatch = {"{}"};
inline constexpr Cause kOtherProcessor = {"it is not for x86-64"};
inline constexpr Cause kNoSymbols = {"it has no symbol table"};
inline constexpr Cause kNoLocalSymbols = {"it has no local symbols"};
inline constexpr Cause kOddRelocations = {"its relocations are not of a known shape"};
inline constexpr Cause kNoFrameIndex = {"it has no index of its frames"};
inline constexpr Cause kOddInitializers = {"its initialisers are not of a known shape"};
inline constexpr Cause kAmbiguousSymbol = {"the library has more than one {}"};
inline constexpr Cause kCompressedLines = {"its debug information is compressed"};
inline constexpr Cause kOddLines = {"{} has debug information of an unknown shape"};
inline constexpr Cause kTwoFrameSections = {"{} has two sections of frames"};
inline constexpr Cause kOddFrames = {"the frames of {} are not of a known shape"};
inline constexpr Cause kUnknownRelocation = {
    "{} has a relocation of type {} that only a link can make"};
inline constexpr Cause kLibraryRewritten = {"another program has written {}"};
inline constexpr Cause kOwnSection = {"{} is in a section of its own name"};
inline constexpr Cause kNotPlain = {"{} is no plain function or variable"};
inline constexpr Cause kWeakReference = {"{} may or may not be linked in"};
inline constexpr Cause kSharesPlace = {"{} shares its place with {}"};
inline constexpr Cause kSharesSection = {"{} shares its section with other variables"};
inline constexpr Cause kNoSection = {"{} is in no section"};
inline constexpr Cause kNewExport = {"{} is a new export"};
inline constexpr Cause kTooLarge = {"it is larger than 2 GB"};
inline constexpr Cause kLacksTable = {"it has no {}"};
inline constexpr Cause kSharedNames = {"its symbols and sections share their names"};
inline constexpr Cause kOverAligned = {"something is aligned to more than a page"};
inline constexpr Cause kTooManySections = {"its debug information has too many sections"};
inline constexpr Cause kGlobalInitializer = {"{} is a global initialiser"};
inline constexpr Cause kInitializerNotFound = {"{} has an initialiser that is not found"};
inline constexpr Cause kInitializerLost = {"{} has lost its initialiser"};
inline constexpr Cause kInitializerUnlisted = {
    "the initialiser of {} is not in the library's list"};
inline constexpr Cause kAmbiguousString = {"the library has several copies of the string \"{}\""};
inline constexpr Cause kUnreadableRelocation = {
    "{} has a relocation of type {} that cannot be read back"};
inline constexpr Cause kFolded = {"{} was folded with {}"};
inline constexpr Cause kFileUnused = {
    "nothing uses {} any more, so a link might leave out its initialiser"};
inline constexpr Cause kWrapped = {"{} is wrapped by the link"};
inline constexpr Cause kMayBeShared = {"{} is new, and may have to be shared with another library"};
inline constexpr Cause kMayBeExport = {"{} may be a new export"};
inline constexpr Cause kSpecialSection = {"{} has the section {}"};
inline constexpr Cause kUnknownSection = {
    "{} has the section {}, of a kind that only a link takes"};
inline constexpr Cause kUnknownBinding = {"{} has a binding that only a link takes"};
inline constexpr Cause kIndirect = {"{} is chosen when it is loaded"};
inline constexpr Cause kDefinedTwice = {"{} is defined twice"};
inline constexpr Cause kSeveralWeak = {"{} has several weak definitions"};
inline constexpr Cause kNameTaken = {"{} is new, and other objects have that name"};
inline constexpr Cause kOtherLinkage = {"{} has another linkage now"};
inline constexpr Cause kOtherSize = {"{} has another size now"};
inline constexpr Cause kOtherAlignment = {"{} has another alignment now"};
inline constexpr Cause kGone = {"{} is gone"};
inline constexpr Cause kTooShort = {"{} is too short to hold a jump"};
inline constexpr Cause kNoLongerConstant = {"{} is no longer read-only"};
inline constexpr Cause kOtherValue = {"{} has another initial value now"};
inline constexpr Cause kOddThreadBlock = {"its thread-local variables are not of a known shape"};
inline constexpr Cause kLinkOption = {"it is linked with {}"};
inline constexpr Cause kLinkScript = {"it is linked with the script {}"};
inline constexpr Cause kNoPlaceInLink = {"{} has no known place in the link"};
inline constexpr Cause kOtherCopy = {"{} has another copy now, which a link may prefer"};
inline constexpr Cause kNoLongerUsed = {"{} is no longer used"};
inline constexpr Cause kNotElf = {"{} is no ELF object"};
inline constexpr Cause kOddName = {"{} has a name that cannot be asked about"};
inline constexpr Cause kProbeFails = {"the linker does not accept the new symbols by themselves"};
inline constexpr Cause kNeedsLibrary = {"it now needs {}"};

// Only Bazel can build it.
inline constexpr Cause kMayBeNew = {"{} may be new"};
inline constexpr Cause kNotCpp = {"{} is not C++"};
inline constexpr Cause kChanged = {"{} changed"};
inline constexpr Cause kLinkFails = {"{} does not link"};
inline constexpr Cause kLeavesUndefined = {"the link leaves a new symbol undefined"};
inline constexpr Cause kUndefined = {"nothing in the link defines {}"};
inline constexpr Cause kKeepsChanging = {"the sources keep changing"};
inline constexpr Cause kDeviceCode = {"{} has device code"};
inline constexpr Cause kCompileOption = {"{} is compiled with {}"};
inline constexpr Cause kOddCommand = {"the command for {} is not of a known shape"};
inline constexpr Cause kNoDependencyFile = {"{} has no dependency file"};
inline constexpr Cause kInputMoved = {"{} is not where Bazel's last build had it"};
inline constexpr Cause kChangedOutside = {"{} has changed outside the sources"};
inline constexpr Cause kNewInclude = {"{} now includes {}"};
inline constexpr Cause kEmbeds = {"{} embeds a file"};
inline constexpr Cause kDoubtfulError = {
    "{} does not compile, and the cause may be the hot path's own"};
inline constexpr Cause kNotAsked = {"it has not been asked for its commands yet"};
inline constexpr Cause kInNoWheel = {"{} is in none of these wheels, which link against it"};
inline constexpr Cause kCommandHidden = {"build.py does not say what it would run"};
inline constexpr Cause kNotBuilt = {"it has not built {} yet"};
inline constexpr Cause kCommandChanged = {"its command changed"};
inline constexpr Cause kOtherRepositories = {"another build has used other repositories"};
inline constexpr Cause kNew = {"{} is new"};
inline constexpr Cause kVariableChanged = {"the variable {} changed"};
inline constexpr Cause kReadsUnknown = {"it has not said what its last build read"};
inline constexpr Cause kOtherReader = {"{} reads {}"};
inline constexpr Cause kTooManyDependents = {"{} files depend on {}, and `hot.max_files` is {}"};
inline constexpr Cause kTooManyEdits = {"more files have changed than the {} of `hot.max_files`"};
inline constexpr Cause kOtherProduct = {"{} changed, and {}"};
inline constexpr Cause kBuildRunning = {"another build is running"};
inline constexpr Cause kExportGone = {
    "{} no longer exports {}, and another library is linked against it"};
inline constexpr Cause kUnreplayableOption = {"{} is linked with {}"};
inline constexpr Cause kObjectNotNamed = {"the command for {} does not name {} once"};
inline constexpr Cause kArchiveFails = {"{} cannot be made"};
inline constexpr Cause kOutputAbsent = {"{} is not among Bazel's outputs here"};
inline constexpr Cause kOutputRewritten = {"another build has written {}"};
inline constexpr Cause kQueryFails = {"`bazel aquery` fails"};
inline constexpr Cause kWholeWheel = {"{} needs its whole wheel: {}"};

}  // namespace refused

// A cause, worded with the symbols, files or options that it is about.
class Refusal : public std::runtime_error {
 public:
  template <typename... Subjects>
  explicit Refusal(const refused::Cause& cause, const Subjects&... subjects)
      : runtime_error(fmt::format(fmt::runtime(cause.wording), subjects...)), cause_(&cause) {}

  bool is(const refused::Cause& cause) const { return cause_ == &cause; }

 private:
  const refused::Cause* cause_;
};

// Hands the work on to a link.
struct CannotGraft : Refusal {
  using Refusal::Refusal;
};

// Hands it on to Bazel.
struct NeedsBazel : Refusal {
  using Refusal::Refusal;
  explicit NeedsBazel(const CannotGraft& refusal) : Refusal(refusal) {}
};

// The graft needs definitions that neither the library nor any object at hand has.
struct MissingDefinitions : CannotGraft {
  explicit MissingDefinitions(Strings wanted, Strings files = {})
      : CannotGraft(refused::kMustBeLinked, describe_symbol(wanted.at(0))),
        names(std::move(wanted)),
        sources(std::move(files)) {}

  Strings names;
  Strings sources;  // The file names of sources that are known to define the first.
};

}  // namespace jaxstack
