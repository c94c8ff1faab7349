# A manylinux image with Clang and the GPU's toolkit.
ARG BASE_DOCKER
FROM ${BASE_DOCKER}

ARG BACKEND
ARG ROCM_VERSION
RUN dnf install -y clang lld numactl-devel patch vim-common && dnf clean all

# AMD names the first release of a series without its last zero.
RUN if [ "$BACKEND" = rocm ]; then \
      series=$(echo "$ROCM_VERSION" | sed -E 's/^([0-9]+\.[0-9]+)\.0$/\1/') \
      && printf '%s\n' '[rocm]' 'name=ROCm' "baseurl=https://repo.radeon.com/rocm/rhel8/$series/main" \
           'gpgcheck=1' 'gpgkey=https://repo.radeon.com/rocm/rocm.gpg.key' >/etc/yum.repos.d/rocm.repo \
      && dnf install -y rocm-hip-sdk miopen-hip-devel roctracer-devel \
      && { dnf install -y rocprofiler-sdk || echo "This ROCm has no rocprofiler-sdk."; }; \
    elif [ "$BACKEND" = cuda ]; then \
      dnf config-manager --add-repo https://developer.download.nvidia.com/compute/cuda/repos/rhel8/x86_64/cuda-rhel8.repo \
      && dnf install -y cuda-compiler-12-8 cuda-libraries-devel-12-8; \
    fi \
 && dnf clean all
