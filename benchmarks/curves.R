# The peers of curves.py. Each gives a log-likelihood, or a mean held-out squared error, a curve.

dose_curves <- function() {
  load("drc")
  list(LL.4(), W1.4(), W2.4())
}

fit_doses <- function() sapply(dose_curves(), function(f) logLik(drm(rootl ~ conc, data = d, fct = f)))

cv_doses <- function() sapply(dose_curves(), function(f) mean_loss(function(train, test) {
  (test$rootl - predict(drm(rootl ~ conc, data = train, fct = f), test["conc"]))^2
}))

growth_curves <- c(height ~ SSasymp(age, a, b, c), height ~ SSlogis(age, a, b, c),
                   height ~ SSgompertz(age, a, b, c))

fit_growth <- function() sapply(growth_curves, function(f) logLik(nls(f, d)))

cv_growth <- function() sapply(growth_curves, function(f) mean_loss(function(train, test) {
  (test$height - predict(nls(f, train), test))^2
}))
