#include "WeightFiles.h"

#include "Support/Gil.h"

namespace mp::python {

void saveWeights(const nb::bytes &path, const std::vector<std::string> &names,
                 const nb::list &weights) {
  size_t count = names.size();
  std::vector<MpPackedWeights> matrices(count);
  std::vector<const MpPackedWeights *> pointers(count);
  std::vector<const char *> texts(count);
  for (size_t i = 0; i < count; ++i) {
    const auto &packed = nb::cast<const PackedWeights &>(weights[i]);
    std::span<const MpTensor> parts = packed.getDescriptors();
    matrices[i] = {packed.getLayout().c_str(),
                   static_cast<int32_t>(parts.size()), parts.data()};
    pointers[i] = &matrices[i];
    texts[i] = names[i].c_str();
  }
  const char *file = path.c_str();
  MpReport report;
  MpStatus status = MP_OK;
  {
    // Taking the GIL back keeps `errno`.
    WithoutGil released;
    status = mpWeightsSave(file, count, texts.data(), pointers.data(), &report);
  }
  if (status != MP_OK)
    raiseFileStatus(status, report.message, file);
}

nb::dict loadWeights(const nb::bytes &path, bool forTorch) {
  MpWeightsFile *file = nullptr;
  MpReport report;
  if (MpStatus status = mpWeightsFileOpen(path.c_str(), &file, &report))
    raiseFileStatus(status, report.message, path.c_str());
  std::shared_ptr<MpWeightsFile> owner(file, mpWeightsFileClose);
  nb::dict weights;
  for (size_t i = 0; const char *name = mpWeightsFileName(file, i); ++i)
    weights[name] = nb::cast(
        PackedWeights::view(*mpWeightsFileFind(file, name), owner,
                            forTorch ? Library::Torch : Library::NumPy));
  return weights;
}

} // namespace mp::python
