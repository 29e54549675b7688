"""Steps of generated PyTorch programs on signals and images, with a batch and channels in front."""

from generators.torch_generator import ONE, require
from generators.torch_steps import step


def pick_image(p):
    """Returns it, and the number of its spatial dimensions."""
    x = p.pick("f", range(2, 5))
    if x.rank == 2 or (x.rank == 3 and p.chance(0.5)):
        x = p.assign(f"{x}[None]" if p.chance(0.7) else f"{x}[:, None]")
    if x.rank == 4 and p.chance(0.3):
        x = p.assign(f"{x}.contiguous(memory_format=torch.channels_last)")
    return x, x.rank - 2


def draw_each(p, rank, choices):
    return [p.choose(choices) for _ in range(rank)]


@step(5)
def convolve(p):
    x, rank = pick_image(p)
    channels, kernel = x.shape[1], draw_each(p, rank, [1, 1, 2, 3, 3, 5])
    groups = p.choose([1, 1, 1, 2, channels[0]])
    require(all(size % groups == 0 for size in channels))
    filters = p.size() if groups == 1 else (groups * p.rng.randint(1, 3),) * 2
    shape = [filters, tuple(size // groups for size in channels), *((k, k) for k in kernel)]
    weight = p.find(shape, x.dtype, scale=(shape[1][0] * kernel[0] * kernel[-1]) ** -0.5)
    bias = p.find([filters], x.dtype) if p.chance(0.5) else None
    stride, dilation = draw_each(p, rank, [1, 1, 2, 3]), draw_each(p, rank, [1, 1, 1, 2])
    padding = draw_each(p, rank, [0, 1, 1, 2])
    p.assign(f"F.conv{rank}d({x}, {weight}, {bias}, {stride}, {padding}, {dilation}, {groups})")


@step(4)
def pool(p):
    x, rank = pick_image(p)
    kernel = draw_each(p, rank, [1, 2, 2, 3, 3, 4])
    padding = [p.rng.randint(0, size // 2) for size in kernel]
    window = f"{x}, {kernel}, {draw_each(p, rank, [1, 2, 2, 3])}, {padding}"
    window += f", ceil_mode={p.chance(0.3)}"
    sizes = draw_each(p, rank, [1, 1, 2, 3, 7])
    forms = [
        f"max_pool{rank}d({window})",
        f"max_pool{rank}d({window}, return_indices=True)[{p.choose([0, 1])}]",
        f"avg_pool{rank}d({window}, count_include_pad={p.chance(0.5)})",
        f"adaptive_avg_pool{rank}d({x}, {sizes})",
        f"adaptive_max_pool{rank}d({x}, {sizes})",
    ]
    p.assign(f"F.{p.choose(forms)}")


@step(2)
def pad(p):
    x, rank = pick_image(p)
    mode = p.choose(["constant", "reflect", "replicate", "circular"])
    widths = draw_each(p, 2 * rank, [0, 1, 1, 2, 3] + [-1] * (mode == "constant"))
    p.assign(f"F.pad({x}, {widths}, '{mode}', {p.choose([0, -1.5]) * (mode == 'constant')})")


@step(2)
def interpolate(p):
    x, rank = pick_image(p)
    filters = ["linear"] if rank == 1 else ["bilinear", "bicubic"]
    mode = p.choose(["nearest", "nearest-exact", *filters, *filters])
    options = f"scale_factor={draw_each(p, rank, [0.5, 1.5, 2.0, 3.0])}"
    if mode in filters:
        options = options if p.chance(0.5) else f"size={draw_each(p, rank, [1, 3, 8, 19])}"
        options += f", align_corners={p.chance(0.3)}, antialias={rank == 2 and p.chance(0.3)}"
    y = p.assign(f"F.interpolate({x}, mode='{mode}', {options})")
    # With a width of 1, PyTorch's antialiasing gives each row the value of the first.
    require("antialias=True" not in options or 1 not in y.shape[-1])


@step(3)
def normalize_channels(p):
    x, _ = pick_image(p)
    require(ONE not in x.shape[2:])

    def parameter(**options):
        return p.add_input([x.shape[1]], p.dtype, **options)

    def infer():
        mean, variance = (parameter(requires_grad=False) for _ in range(2))
        return f"batch_norm({x}, {mean}, {variance}.abs() + 0.5, {parameter()}, {parameter()})"

    forms = [
        infer,
        lambda: f"batch_norm({x}, None, None, {parameter()}, {parameter()}, training=True)",
        lambda: f"group_norm({x}, {p.choose([1, 1, 2, 3])}, {parameter()}, {parameter()})",
    ]
    p.assign(f"F.{p.choose(forms)()}")
