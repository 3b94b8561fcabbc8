"""How a run was measured, in sentences for a paper."""

from kembench_results.format.model import Method


def describe(method: Method, long_calls: bool) -> list[str]:
    screening = (
        "Calls were timed in slices of at most a millisecond, and a slice was dropped if probes before and"
        " after it showed other work on the core or a change of clock speed."
    )
    allowance = f"{100 * method.allowance:g}% is added in quadrature for error that all launches share."
    if method.analysis == 1:
        return [
            "Each build was launched several times, in turn with the others, on one core.",
            screening,
            "Medians and averages cover all samples that were kept.",
            f"The 95% intervals come from a 20% trimmed mean of the launches' medians; {allowance}",
        ]
    repeated = (
        "A call of more than a millisecond had one input for each launch, which was repeated until its two"
        f" lowest readings agreed within {100 * method.agreement:g}%."
    )
    plain = "Medians and averages are taken over these costs, so they leave out the machine's interruptions."
    averages = (
        "Medians are taken over these costs.",
        "Averages also count rare costs: short operations were timed on up to thousands of further inputs,"
        " the same in several launches, and each call's lowest reading was kept to leave out interruptions.",
    )
    return [
        "Each operation was launched several times, in turn with the others, on one core, and its code was"
        " linked in another order for each launch.",
        screening,
        "Every launch timed the same inputs, and the cost of an input is its median over the launches.",
        *(averages if method.analysis > 2 else [plain]),
        *([repeated] if long_calls else []),
        f"The 95% intervals hold the spread between launches and between inputs; {allowance}",
    ]
