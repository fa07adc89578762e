"""Changes to auto scaling, each with a table of its own and the finding that it should get."""

from dataclasses import replace
from datetime import UTC, datetime

from tests.plan.plans import (
    POLICY,
    REPLACE,
    SCHEDULE,
    TARGET,
    THROTTLES,
    UNKNOWN,
    case,
    change,
    policy,
    scaled,
    scaling,
    schedule,
    target,
    updated,
    writing,
)
from tests.simulator import LaneSpec, ScalingSpec, ScheduleSpec, Surge
from tests.support import NOW

# The clock stands at 12:00 UTC, so the job runs from 02:00 to 03:00 each night.
NIGHT_JOB = (Surge(500, -600, -540, repeats=3),)
NIGHT_SCHEDULES = (ScheduleSpec("up", -615, 800, every=1440), ScheduleSpec("down", -530, 5, every=1440))
UP, DOWN = "cron(45 1 * * ? *)", "cron(10 3 * * ? *)"


def night_job(name, new_up):
    up, down = schedule(name, "up", UP, 800), schedule(name, "down", DOWN, 5)
    changes = [*scaling(name), change(SCHEDULE, f"{name}_down", down, {}), change(SCHEDULE, name, up, new_up)]
    return scaled(name, 20, schedules=NIGHT_SCHEDULES, surges=NIGHT_JOB), changes


def with_one_offs(spec, changes, *minimums):
    """A day apart, from tomorrow. The last is the one with the table's name."""
    for day, least in enumerate(minimums, 1):
        action = schedule(spec.name, f"once-{day}", f"at({hours_ahead(24 * day + 13.9)[:-1]})", least)
        changes = [*changes, change(SCHEDULE, f"{spec.name}_first" if day < len(minimums) else spec.name, None, action)]
    return spec, changes


def hours_ahead(hours):
    return f"{datetime.fromtimestamp(NOW + 3600 * hours, UTC):%Y-%m-%dT%H:%M:%SZ}"


def high_floor(name):
    return scaled(name, 20, 700, surges=NIGHT_JOB), [change(TARGET, name, target(name, 700), {})]


def ending_sooner(name):
    spec, (*changes, _) = night_job(name, {})
    up = schedule(name, "up", UP, 800) | {"end_time": hours_ahead(2000)}
    return spec, [*changes, change(SCHEDULE, name, up, {"end_time": hours_ahead(1)})]


def new_schedule(name, *values, **named):
    return [*scaling(name), change(SCHEDULE, name, None, schedule(name, "cap", *values, **named))]


SCALING_CASES = [
    # Auto scaling
    case(
        scaled("reset", 260),
        [updated("reset", 400, write_capacity=5), *scaling("reset")],
        "plan-resets-capacity",
        fix="ignore_changes = [write_capacity]",
    ),
    case(scaled("mild_reset", 260), [updated("mild_reset", 400, write_capacity=350), *scaling("mild_reset")]),
    case(
        scaled("ceiling", 260),
        scaling("ceiling", {"min_capacity": 4, "max_capacity": 50}),
        THROTTLES,
        TARGET,
        "max_capacity = 1",
    ),
    case(scaled("roomy", 260, daily=0.4), scaling("roomy", {"max_capacity": 800})),
    case(
        scaled("eased", 20, surges=NIGHT_JOB),
        scaling("eased", {"min_capacity": 9}, policy("eased", 60)),
        "plan-still-throttles",
        TARGET,
        "min_capacity",
        "info",
    ),
    case(
        scaled("floor", 20, 700, surges=NIGHT_JOB),
        change(TARGET, "floor", target("floor", 700), {"min_capacity": 5}),
        THROTTLES,
        TARGET,
        "min_capacity = ",
    ),
    case(
        scaled("on_credit", 20, 700, surges=NIGHT_JOB),
        change(TARGET, "on_credit", target("on_credit", 700), {"min_capacity": 400}),
        "plan-relies-on-burst",
        TARGET,
        "min_capacity = 6",
        "warning",
    ),
    case(scaled("smooth", 260, 500, daily=0.4), change(TARGET, "smooth", target("smooth", 500), {"min_capacity": 5})),
    case(
        scaled("used_to_credit", 20, 400, surges=NIGHT_JOB),
        change(TARGET, "used_to_credit", target("used_to_credit", 400), {"max_capacity": 900}),
    ),
    case(
        scaled("keen", 200, surges=(Surge(260, -600, -540, repeats=3),)),
        scaling("keen", None, policy("keen", 90)),
        THROTTLES,
        POLICY,
        "target_value = 70",
    ),
    case(
        replace(
            scaled("scale_in", 20, scale_in=False),
            write=LaneSpec(20, NIGHT_JOB, 800, scaling=ScalingSpec(5, 1000, scale_in=False)),
        ),
        change(
            POLICY, "scale_in", policy("scale_in", disable_scale_in=True), policy("scale_in", disable_scale_in=False)
        ),
        THROTTLES,
        POLICY,
        "disable_scale_in = true",
    ),
    case(
        writing("now_scaled", 20, 700, surges=NIGHT_JOB),
        [
            change(TARGET, "now_scaled", None, target("now_scaled")),
            change(POLICY, "now_scaled", None, policy("now_scaled")),
        ],
        THROTTLES,
        TARGET,
        "min_capacity = ",
    ),
    case(
        scaled("lost", 260),
        [change(TARGET, "lost", target("lost"), {"suspended_state": UNKNOWN}, REPLACE), scaling("lost")[1]],
        "plan-loses-scaling",
        TARGET,
        "replace_triggered_by = [aws_appautoscaling_target.lost]",
        "warning",
    ),
    case(
        scaled("both", 260),
        [
            change(kind, "both", values, {"resource_id": UNKNOWN}, REPLACE)
            for kind, values in ((TARGET, target("both")), (POLICY, policy("both")))
        ],
    ),
    case(
        scaled("swapped", 260),
        [
            change(kind, "swapped", values, {}, ["create", "delete"])
            for kind, values in ((TARGET, target("swapped")), (POLICY, policy("swapped")))
        ],
        "plan-loses-scaling",
        TARGET,
        "create_before_destroy = false",
        "warning",
    ),
    *(
        case(
            scaled(name, 260),
            [change(kind, name, values, None), change(kind, f"{name}_new", None, values)],
            "plan-loses-scaling",
            kind,
            f"to = {kind}.{name}_new",
            "warning",
        )
        for name, kind, values in (
            ("moved_policy", POLICY, policy("moved_policy")),
            ("moved_target", TARGET, target("moved_target")),
            ("moved_schedule", SCHEDULE, schedule("moved_schedule", "up", UP, 800)),
        )
    ),
    case(
        scaled("swapped_policy", 260),
        change(POLICY, "swapped_policy", policy("swapped_policy"), {}, ["create", "delete"]),
        "plan-loses-scaling",
        POLICY,
        "create_before_destroy = false",
        "warning",
    ),
    case(
        scaled("renamed_policy", 260),
        change(POLICY, "renamed_policy", policy("renamed_policy"), {"name": "other"}, ["create", "delete"]),
    ),
    case(
        scaled("frozen", 260, daily=0.4),
        scaling("frozen", {"suspended_state": [{"dynamic_scaling_out_suspended": True}]}),
        "plan-stops-scaling",
        TARGET,
        "dynamic_scaling_out_suspended = false",
    ),
    case(
        scaled("unscaled", 20, surges=(Surge(200, -300, 99, ramp=200),)),
        [change(TARGET, "unscaled", target("unscaled"), None), change(POLICY, "unscaled", policy("unscaled"), None)],
        "plan-stops-scaling",
        POLICY,
        "write_capacity to at least 2",
        "warning",
    ),
    # Schedules
    case(*night_job("no_raise", None), THROTTLES, SCHEDULE, "Keep aws_appautoscaling_scheduled_action.no_raise"),
    case(*night_job("late", {"timezone": "Atlantic/Azores"}), THROTTLES, SCHEDULE),
    case(*night_job("early", {"schedule": "cron(30 1 ? * SUN-SAT *)"})),
    case(*night_job("meagre", schedule("meagre", "up", UP, 50)), THROTTLES, SCHEDULE, "min_capacity = "),
    case(
        night_job("tagged", {})[0],
        [
            change(TARGET, "tagged", target("tagged"), {"tags": {"a": "b"}}),
            *night_job("tagged", {"schedule": UP.replace("45", "40")})[1][1:],
        ],
    ),
    case(
        scaled("capped", 260), new_schedule("capped", "rate(1 day)", most=30), THROTTLES, SCHEDULE, "max_capacity = 1"
    ),
    case(scaled("one_off", 260), new_schedule("one_off", "at(2027-03-01T00:00:00)", most=30), THROTTLES, SCHEDULE),
    case(scaled("launch", 260), new_schedule("launch", "at(2027-03-01T00:00:00)", 900, 2000)),
    case(*night_job("ends", {"end_time": hours_ahead(1)}), THROTTLES, SCHEDULE, "scheduled_action.ends as it is"),
    case(*ending_sooner("sooner"), THROTTLES, SCHEDULE),
    case(*night_job("endless", {"end_time": "2099-01-01T00:00:00Z"})),
    case(*night_job("waits", {"start_time": hours_ahead(3600)}), THROTTLES, SCHEDULE, "scheduled_action.waits as it"),
    case(*night_job("skips", {"start_time": hours_ahead(20)}), THROTTLES, SCHEDULE),
    case(*night_job("in_time", {"start_time": hours_ahead(2)})),
    case(*with_one_offs(*high_floor("lowered"), 5), THROTTLES, SCHEDULE, "min_capacity = 6"),
    case(*with_one_offs(*high_floor("restored"), 900, 700)),
    case(*with_one_offs(*high_floor("overshot"), 900, 5), THROTTLES, SCHEDULE),
    case(
        high_floor("monthly")[0],
        change(SCHEDULE, "monthly", None, schedule("monthly", "low", "cron(0 5 20 * ? *)", 5)),
        THROTTLES,
        SCHEDULE,
    ),
    case(scaled("bygone", 260), new_schedule("bygone", "at(2026-03-01T00:00:00)", most=30)),
]
