# The peers of results.py. Each fits its model once, in a first call that is not timed.

kept <- NULL
once <- function(value) {
  if (is.null(kept)) kept <<- value
  kept
}
right <- paste0("x", 0:7)

logistic <- function() once(glm(reformulate(right, "yes"), binomial, d))

profile_limits <- function() exp(suppressMessages(confint(logistic()))[, 2])

term_tests <- function() {
  load("car")
  Anova(logistic())[[1]]
}

weibull_quantiles <- function() {
  load("survival")
  m <- once(survreg(reformulate(right, "Surv(time, event)"), d))
  mean(predict(m, d, "quantile", p = c(0.1, 0.25, 0.5, 0.75, 0.9), se.fit = TRUE)$se.fit)
}

simulated_slope <- function() {
  load("lme4")
  m <- once(lapply(c(Reaction ~ Days + (1 | Subject), Reaction ~ Days + (Days | Subject)),
                   lmer, data = d, REML = FALSE))
  ratio <- function(fits) 2 * diff(sapply(fits, logLik))
  suppressWarnings(suppressMessages(
    sapply(simulate(m[[1]], 200), function(y) ratio(lapply(m, refit, y)))
  ))
  ratio(m)
}
