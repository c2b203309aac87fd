# The peers of lifetimes.py. Each gives the mean held-out log loss.

intervals <- function() {
  load("survival")
  mean_loss(function(train, test) {
    m <- survreg(Surv(ifelse(lower > 0, lower, NA), upper, type = "interval2") ~ treat, train)
    at <- function(f, time, ...) f(time, 1 / m$scale, predict(m, test), ...)
    upper <- ifelse(is.na(test$upper), Inf, test$upper)
    -log(ifelse(test$lower == upper, at(dweibull, test$lower), at(pweibull, upper) - at(pweibull, test$lower)))
  })
}

late_entry <- function() {
  load("flexsurv")
  mean_loss(function(train, test) {
    # From its own start, flexsurv stops far short in some folds.
    m <- flexsurvreg(Surv(ageentry, age, death) ~ gender, data = train, dist = "weibull",
                     inits = c(5, mean(train$age)), hessian = FALSE, control = list(reltol = 1e-12))
    b <- coef(m)
    at <- function(f, time, ...) f(time, exp(b[1]), exp(b[2] + b[3] * test$gender), ...)
    outlives <- function(time) at(pweibull, time, lower.tail = FALSE, log.p = TRUE)
    outlives(test$ageentry) - ifelse(test$death == 1, at(dweibull, test$age, log = TRUE), outlives(test$age))
  })
}
