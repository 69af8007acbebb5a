# Edit the layers and ranges, and pass this to --load-ranges.
knapper_ranges: 1
model: "db3f0ce7e96b4b8a"
weights: {file: "ranges.yaml.weights", checksum: "341c85dc60a3af5d"}

# int8, fp16 or fp32
layers:
  "c1": int8
  "c2": int8
  "c3": int8
  "c4": int8
  "half": fp16
  "full": fp32

# [low, high], after any gains
ranges:
  "image": [-2, 1.984375]
  "a1": [-0.27289528, 4.176661]
  "a2": [0, 4.8356633]
  "c3": [-3.109217, 3.2548494]
  "a3": [-3.3571393, 6.6357923]
  "u": [-1.5240602, 6.7712164]
  "t": [0, 0.9998965]
  "sum": [-1.4935791, 7.600453]
  "gated": [-0.33990252, 24.71815]
  "joined": [-3.159713, 24.71815]
  "a4": [-0.064584225, 8.223141]
  "a5": [0, 8.599221]
  "full": [-3.850731, 1.1334778]

# What equalisation multiplies each channel by
gains:
  "a4": [1.3230634, 1.3907509, 1.3395948, 1.1433136, 1, 1.2689588, 1, 1, 1.7348442, 1, 1.4745736, 1, 1.0362169, 1, 1, 1]
  "a5": [1, 5.656854, 2.2975218, 2.2170308, 4.1683855, 2.2431817, 1.7149106, 2.1370628]
