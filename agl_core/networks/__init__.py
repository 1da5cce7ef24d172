"""Networks: their layers, construction, conversion from torch, storage and pretrained weights."""
