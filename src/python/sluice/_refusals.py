"""What to write in place of the functions of NumPy that do not take signals."""

_PRODUCT = "write it with @, or with * and np.sum over some axes"
_STREAM_FILTER = "along the stream write sluice.fir(x, taps), and within an item sluice.ndimage.correlate"
_INSTEAD = {
    "cov corrcoef": "sluice.cov(x) gives the covariance of an item's values over the stream",
    "histogram bincount": "write sluice.histogram(x, bins, low, high)",
    "unique": "sluice.reduce_by_key counts or reduces the items of each key",
    "convolve correlate": _STREAM_FILTER,
    "gradient": _STREAM_FILTER,
    "einsum matmul tensordot inner outer vdot vecdot matvec vecmat": _PRODUCT,
    "nonzero flatnonzero argwhere extract compress": "write sluice.find(x, condition) or x[condition]",
    "hstack vstack dstack column_stack append pad": "write np.concatenate or np.stack with an axis",
    "split array_split": "take slices, such as x[:4] and x[4:]",
    "repeat tile delete choose diagonal": "index with a list, such as x[[0, 0, 2]]",
    "sort partition": "np.median and np.quantile take an axis, and a sluice.stage can sort",
    "nanmin nanmax nanargmin nanargmax": "sluice.reduce_axis(x, axis, sluice.max) and its kin pass over NaNs",
    "nansum nanmean nancumsum": "replace the NaNs first, with np.nan_to_num(x) or np.where",
    "count_nonzero": "write np.sum(x != 0, axis)",
    "ptp": "write np.max(x, axis) - np.min(x, axis)",
    "norm": "write np.sqrt(np.sum(abs(x) ** 2, axis))",
    "average": "write np.sum(x * weights, axis) / np.sum(weights)",
    "sliding_window_view": "write sluice.frames(x, size, overlap) or sluice.rolling(x, size, reducer)",
    "interp digitize searchsorted": "compute an integer index, and look it up with sluice.table(array)[index]",
    "select piecewise": "write np.where",
    "shape ndim size": "x.shape, x.ndim and x.size are those of an item",
    "divmod": "write a // b and a % b",
    "copy zeros_like ones_like empty_like": "signals never change, so use the signal itself, or a number",
}
_BY_NAME = {name: advice for names, advice in _INSTEAD.items() for name in names.split()}


def refusal(name: str, module: str = "numpy") -> TypeError:
    advice = _BY_NAME.get(name, "call it in a sluice.stage")
    return TypeError(f"{module.replace('numpy', 'np')}.{name} does not take signals; {advice}")
