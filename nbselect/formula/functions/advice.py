"""What to write in place of a function that formulas do not have."""

from nbselect._utils.errors import NbselectError
from nbselect._utils.phrases import suggestion
from nbselect.formula.functions.builtin import FUNCTIONS
from nbselect.formula.syntax import Call

_ADVICE = {
    "case_when": "Write beta[Group] for one nls parameter a level, or use ifelse(test, yes, no).",
    "if_else": "Use ifelse(test, yes, no).",
    "[": "Only a parameter of nls can be indexed, as in beta[Group].",
    ":": "Inside a function, list values with c(1, 2, 3).",
    "Surv": "Surv() is the response of aft(formula, dist).",
    "LL.3 LL.4 W1.4 W2.4": "drc's curves are LL4, W14 and W24(dose, b, c, d, e), in nls().",
    "SSlogis SSfpl SSmicmen SSasymp SSasympOff SSasympOrig SSgompertz SSweibull SSbiexp SSfol "
    "LL4 W14 W24": "It is a curve, for the formula of nls().",
    "Q": 'Q() takes the name of one column in quotes, as in Q("leaf area").',
    "te ti t2 lo cs pspline": "For a smooth term use s(x), or s(x, by = g).",
    "rcs cr": "For a restricted cubic spline use ns(x, df).",
    "strata": "Strata with their own scale are not fitted. Add the column as a term.",
    "cluster": "Name the column of clusters with groups=.",
    "frailty": "Write a random effect as (1 | g).",
    "center standardize zscore": "Use scale(x), or scale(x, scale = FALSE) to centre only.",
    "ln": "Use log(x).",
    "logit": "Use qlogis(p).",
    "lag lead diff cumsum rank": "Make it a column of the data.",
    "Sum Helmert Poly Diff": 'The only contrast is Treatment, as in C(g, Treatment("control")).',
}


def unknown_function(call: Call, *, is_method: bool) -> NbselectError:
    name = call.function
    advice = next((f" {text}" for names, text in _ADVICE.items() if name in names.split()), "")
    if is_method:
        advice = " Columns have no methods: write mean(x) for x.mean(), and sd(x) for x.std()."
    advice = advice or suggestion(name, (known for known in FUNCTIONS if len(known) > 1))
    return NbselectError(f"{name!r} in {call.text} is not a known function.{advice}")
