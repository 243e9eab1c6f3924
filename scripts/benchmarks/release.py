"""What users wait for under default options, beside a checkout of the last release."""

from benchmarks import DATA, STAND_IN, beside_release

STOCKS = """
market = {{"assets": {0}, "length": 2520, "late": 0.2, "links": {0} // 10, "trigger_probability": 0.4}}
y = odni.simulate("factor_volatility", **market).returns[0]
"""
MADE_UP = "y = odni.simulate('factor_volatility', assets={}, length={}, links=8).returns[0]"
INDICES = (
    MADE_UP.format(11, 10_000)
    if STAND_IN
    else f"y = odni.read_returns({str(DATA / 'panels' / 'indices_stooq_11.csv.gz')!r})"
)


def bench_study(device):
    yield beside_release("The default study of 100 runs", f"odni.monte_carlo(device={device!r})", repeat=3)


def bench_infer(device):
    call = f"odni.infer(y, device={device!r}).edges()"
    yield beside_release(f"{STAND_IN}`infer` on the 11 indices", call, INDICES, repeat=7)
    yield beside_release("`infer`, n=3,000, T=2,520", call, STOCKS.format(3000))


def bench_ten_thousand(device):
    call = f"odni.infer(y, device={device!r}).edges()"
    yield beside_release("`infer`, n=10,000, T=2,520", call, STOCKS.format(10_000))


def bench_validate(device):
    call = f"odni.validate(y, device={device!r})"
    yield beside_release(f"{STAND_IN}`validate` on the 11 indices", call, INDICES, repeat=2)
    yield beside_release("`validate`, n=60, T=2,520", call, MADE_UP.format(60, 2520), repeat=2)


def bench_monitor(device):
    call = f"odni.monitor(y, device={device!r})"
    yield beside_release(f"{STAND_IN}`monitor` on the 11 indices", call, INDICES, repeat=2)
    yield beside_release("`monitor`, n=14, T=6,000", call, MADE_UP.format(14, 6000), repeat=2)


def bench_others(device):
    yield beside_release("`systemic`, n=3,000", f"odni.systemic(y, device={device!r})", STOCKS.format(3000))
    for verb in ("predict", "walk_forward", "connectedness"):
        yield beside_release(
            f"{STAND_IN}`{verb}` on the 11 indices", f"odni.{verb}(y, device={device!r})", INDICES, 3
        )
    yield beside_release("`predict`, n=1,000", f"odni.predict(y, device={device!r})", STOCKS.format(1000))
