"""Writes foldline.json with Grafana's own SDK: `uv run deploy/grafana/dashboard.py`."""

from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models import common as kinds
from grafana_foundation_sdk.models import dashboard as models

FILE = Path(__file__).with_name("foldline.json")
SOURCE = kinds.DataSourceRef("prometheus", "${source}")
JOB = 'job=~"$job"'
WITH, WITHOUT = 'bill="with"', 'bill="without"'

Queries = dict[str, str]  # by legend


def total(name: str, *only: str, by: str = "") -> str:
    """Over the whole time that is shown."""
    return f"sum by ({by}) (increase({_counter(name, only)}[$__range]))"


def per_minute(name: str, *only: str, by: str = "") -> str:
    return f"60 * sum by ({by}) (rate({_counter(name, only)}[$__rate_interval]))"


def _counter(name: str, only: tuple[str, ...]) -> str:
    return f"foldline_{name}_total{{{', '.join([JOB, *only])}}}"


def share(part: str, whole: str) -> str:
    """Zero where there was nothing to count."""
    return f"({part}) / clamp_min({whole}, 1)"


def rates(*names: str) -> Queries:
    return {name.replace("_", " "): per_minute(name) for name in names}


def quantiles(name: str) -> Queries:
    buckets = f"sum by (le) (rate(foldline_{name}_bucket{{{JOB}}}[$__rate_interval]))"
    return {f"p{p}": f"histogram_quantile({p / 100}, {buckets})" for p in (50, 90, 99)}


def targets(queries: Queries) -> list[prometheus.Dataquery]:
    return [
        prometheus.Dataquery().ref_id(chr(ord("A") + place)).legend_format(legend).expr(query)
        for place, (legend, query) in enumerate(queries.items())
    ]


def answer(
    question: str, about: str, unit: str, queries: Queries, colours: dict[float | None, str]
) -> stat.Panel:
    steps = [models.Threshold(start, colour) for start, colour in colours.items()]
    return (
        stat.Panel()
        .title(question)
        .description(about)
        .datasource(SOURCE)
        .targets([target.instant() for target in targets(queries)])
        .unit(unit)
        .decimals(2)
        .thresholds(dashboard.ThresholdsConfig().mode(models.ThresholdsMode.ABSOLUTE).steps(steps))
        .reduce_options(common.ReduceDataOptions().calcs(["lastNotNull"]))
        .color_mode(kinds.BigValueColorMode.BACKGROUND)
        .graph_mode(kinds.BigValueGraphMode.NONE)
        .text_mode(kinds.BigValueTextMode.VALUE_AND_NAME)
        .span(6)
        .height(5)
    )


def chart(title: str, about: str, unit: str, queries: Queries) -> timeseries.Panel:
    legend = common.VizLegendOptions().show_legend(True).placement(kinds.LegendPlacement.BOTTOM)
    return (
        timeseries.Panel()
        .title(title)
        .description(about)
        .datasource(SOURCE)
        .targets([target.range() for target in targets(queries)])
        .unit(unit)
        .legend(legend.display_mode(kinds.LegendDisplayMode.LIST))
        .tooltip(common.VizTooltipOptions().mode(kinds.TooltipDisplayMode.MULTI))
        .interval("15s")
        .fill_opacity(10)
        .axis_soft_min(0)
        .span(8)
        .height(8)
    )


def answers() -> list[stat.Panel]:
    saved = " - ".join(total("cost_dollars", bill, by="mode") for bill in (WITHOUT, WITH))
    unfit = share(total("budget_errors"), total("turns"))
    repeats = f"{total('searches_held')} + {total('searches_passed')}"
    faults = [total("requests", 'status="5xx"'), total("passed_through", 'reason="internal_error"')]
    ours = f"count_over_time(foldline_store_up{{{JOB}}}[$__range])"
    return [
        answer(
            "Is it saving money?",
            "At list prices, net of lost cache, hidden rounds and retries. In shadow mode, what "
            "would have been saved. Models with no listed price count nothing.",
            "currencyUSD",
            {"saved ({{mode}})": saved},
            {None: "red", 0: "green"},
        ),
        answer(
            "Is the window holding?",
            "A turn fails to fit only if it is too large with all folded that can be.",
            "percentunit",
            {"of turns fitted": f"1 - {unfit}"},
            {None: "red", 0.99: "orange", 1: "green"},
        ),
        answer(
            "Is the model missing things?",
            "For each turn: recalls that led nowhere, and searches that it had made before.",
            "percentunit",
            {
                "missed recalls": share(total("recall_misses"), total("turns")),
                "repeated searches": share(repeats, total("turns")),
            },
            {None: "green", 0.1: "orange", 0.25: "red"},
        ),
        answer(
            "Is it healthy?",
            "Replicas that answer now, those that reach the store, and requests with no server "
            "error, be it foldline's or the endpoint's.",
            "percentunit",
            {
                "replicas": f"avg(up and on (job, instance) {ours}) or vector(0)",
                "store": f"avg(foldline_store_up{{{JOB}}})",
                "requests": f"1 - {share(' + '.join(faults), total('requests'))}",
            },
            {None: "red", 0.95: "orange", 0.995: "green"},
        ),
    ]


def details() -> dict[str, list[timeseries.Panel]]:
    return {
        "Money": [
            chart(
                "Cost an hour",
                "With foldline, and as it is estimated to be without.",
                "currencyUSD",
                {"{{bill}} ({{mode}})": f"60 * {per_minute('cost_dollars', by='bill, mode')}"},
            ),
            chart(
                "Prompt tokens a minute",
                "In: from the agents. Sent: after folding. Billed: all rounds, as reported.",
                "short",
                rates("tokens_in", "tokens_sent", "tokens_billed", "tokens_cached"),
            ),
            chart(
                "Prompt cache",
                "The share of billed prompt tokens that came from the endpoint's cache.",
                "percentunit",
                {"cached": share(per_minute("tokens_cached"), per_minute("tokens_billed"))},
            ),
        ],
        "Window": [
            chart(
                "Window use",
                "The size of what was sent, against the model's window.",
                "percentunit",
                quantiles("window_use"),
            ),
            chart(
                "Checkpoints a minute",
                "By cause. Each one costs a rewrite of the prompt cache.",
                "short",
                {"{{cause}}": per_minute("checkpoints", by="cause")},
            ),
            chart(
                "Overflows a minute",
                "An overflow that is recovered never reaches the agent. A budget error does.",
                "short",
                rates("overflows", "overflows_recovered", "truncations", "budget_errors"),
            ),
        ],
        "Model": [
            chart(
                "Recalls a minute",
                "A miss is a reference that does not exist, or a call with bad arguments.",
                "short",
                rates("recalls", "recall_misses", "gave_up"),
            ),
            chart(
                "Guards a minute",
                "Calls that foldline held back, or let through with a hint.",
                "short",
                rates("searches_held", "searches_passed", "repetition_hints", "paths_refused"),
            ),
            chart(
                "Results shortened a minute",
                "Receipts and pointers stand for text that is in sight. A bounded view is the "
                "head and tail of a long result.",
                "short",
                rates("receipts", "pointers", "bounded"),
            ),
        ],
        "Health": [
            chart(
                "Added latency",
                "From the request's last byte to its first sending.",
                "s",
                quantiles("added_seconds"),
            ),
            chart(
                "Requests a minute",
                "By the status that the agent got.",
                "short",
                {"{{status}}": per_minute("requests", by="status")},
            ),
            chart(
                "Passed through a minute",
                "Requests that were sent on as they came, by reason.",
                "short",
                {"{{reason}}": per_minute("passed_through", by="reason")},
            ),
            chart(
                "Store failures a minute",
                "Requests go on without the store.",
                "short",
                rates("store_failures"),
            ),
            chart(
                "Calibration",
                "The endpoint's tokens for each token of foldline's own count.",
                "short",
                quantiles("calibration"),
            ),
            chart(
                "Turns a minute",
                "Unpriced turns are on models with no listed price, and are in no bill.",
                "short",
                rates("turns", "unpriced_turns"),
            ),
        ],
    }


def render() -> str:
    source = dashboard.DatasourceVariable("source").label("Data source").type("prometheus")
    job = (
        dashboard.QueryVariable("job")
        .label("Job")
        .datasource(SOURCE)
        .query("label_values(foldline_turns_total, job)")
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .multi(True)
        .include_all(True)
        .all_value(".+")
        .current(models.VariableOption(True, "All", "$__all"))
    )
    board = (
        dashboard.Dashboard("foldline")
        .uid("foldline")
        .time("now-30m", "now")
        .refresh("10s")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .variables([source, job])
    )
    for panel in answers():
        board.with_panel(panel)
    for title, charts in details().items():
        board.with_row(dashboard.Row(title))
        for panel in charts:
            board.with_panel(panel)
    built = board.build()
    for number, panel in enumerate(built.panels, 1):
        panel.id_val = number
    return JSONEncoder(sort_keys=True, indent=2).encode(built) + "\n"


if __name__ == "__main__":
    FILE.write_text(render())
