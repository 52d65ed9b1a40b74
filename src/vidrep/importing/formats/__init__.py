"""One format a module. What is known of a format lives in its reader, and nowhere else."""

from vidrep.importing.formats import (
    hdf5_files,
    images,
    lerobot_datasets,
    minari_datasets,
    numpy_files,
    own_datasets,
    ros_bags,
    tubs,
    videos,
    zarr_buffers,
)

_PLAIN = (videos, images, numpy_files, hdf5_files)
_DATASETS = (own_datasets, lerobot_datasets, minari_datasets, zarr_buffers, tubs, ros_bags)
READERS = tuple(module.READER for module in (*_PLAIN, *_DATASETS))
BY_SUFFIX = {suffix: reader for reader in READERS for suffix in reader.suffixes}
