"""Selectors, for the reference filter."""


def selects(selector, labels):
    return selector is not None and all(_meets(need, labels) for need in selector.requirements)


def terms_match(terms, node):
    return terms is None or any(
        (term.labels or term.fields)
        and all(_meets(need, node.labels) for need in term.labels)
        and all(_meets(need, {"metadata.name": node.name}) for need in term.fields)
        for term in terms
    )


def _meets(need, labels):
    value = labels.get(need.key)
    if need.operator in ("Gt", "Lt"):
        try:
            difference = int(value) - int(need.values[0])
        except (TypeError, ValueError):
            return False
        return difference > 0 if need.operator == "Gt" else difference < 0
    return {
        "In": value in need.values,
        "NotIn": value not in need.values,
        "Exists": value is not None,
        "DoesNotExist": value is None,
    }[need.operator]
