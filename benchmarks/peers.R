# Rscript peers.R FUNCTION FOLDER prints the median seconds of a call, then its answer.
arguments <- commandArgs(TRUE)
d <- read.csv(file.path(arguments[2], "data.csv"))
folds <- as.matrix(read.table(file.path(arguments[2], "folds.txt")))
load <- function(package) suppressMessages(library(package, character.only = TRUE))

mean_loss <- function(losses) {
  mean(apply(folds, 2, function(fold) {
    unlist(lapply(unique(fold), function(k) losses(d[fold != k, ], d[fold == k, ])))
  }))
}

beetles <- function() {
  load("cvTools")
  given <- cvFolds(nrow(d), 5, ncol(folds))
  given$subsets[] <- apply(folds, 2, order)
  given$which <- sort(folds[, 1]) + 1
  sapply(1:4, function(degree) {
    f <- as.formula(sprintf("cbind(dead, exposed - dead) ~ poly(concentration, %d)", degree))
    cvFit(call("glm", formula = f, family = "binomial"), data = d, y = d$dead / d$exposed,
          cost = mspe, folds = given, predictArgs = list(type = "response"))$cv
  })
}

flexible <- function(f, dist) mean_loss(function(train, test) {
  m <- flexsurvreg(f, data = train, dist = dist, hessian = FALSE)
  p <- as.list(m$res.t[m$dlist$pars, "est"])
  names(p) <- m$dlist$pars
  x <- model.matrix(f, test)[, -1, drop = FALSE]
  p[[m$dlist$location]] <- p[[m$dlist$location]] + drop(x %*% m$res.t[m$covpars, "est"])
  p <- Map(function(value, inverse) inverse(value), p, m$dlist$inv.transforms)
  y <- eval(f[[2]], test)
  density <- do.call(m$dfns$d, c(list(y[, 1]), p))
  -log(ifelse(y[, 2] == 1, density, 1 - do.call(m$dfns$p, c(list(y[, 1]), p))))
})

fluid <- function() {
  load("flexsurv")
  sapply(c("gengamma", "gamma", "weibull", "exp"), flexible, f = Surv(Time) ~ Voltage)
}

gengamma <- function() {
  load("flexsurv")
  flexible(Surv(time, event) ~ x0 + x1 + x2 + x3, "gengamma")
}

weibull <- function() {
  load("survival")
  mean_loss(function(train, test) {
    m <- survreg(Surv(time, event) ~ x0 + x1 + x2 + x3, train)
    z <- (log(test$time) - predict(m, test, type = "lp")) / m$scale
    exp(z) - test$event * (z - log(m$scale * test$time))
  })
}

negative_binomial <- function() {
  load("MASS")
  mean_loss(function(train, test) {
    m <- glm.nb(clumped ~ x0 + x1 + x2 + x3, train)
    -dnbinom(test$clumped, m$theta, mu = predict(m, test, type = "response"), log = TRUE)
  })
}

dredged <- function(m) {
  load("MuMIn")
  table <- suppressMessages(dredge(m))
  c(table$AICc[1], sw(table))
}
dredge_linear <- function() dredged(lm(y ~ ., d, na.action = na.fail))
dredge_logistic <- function() dredged(glm(yes ~ ., binomial, d, na.action = na.fail))

best_subset <- function() {
  load("leaps")
  rss <- summary(regsubsets(y ~ ., d, nvmax = ncol(d)))$rss
  n <- nrow(d)
  k <- seq_along(rss) + 2
  min(n * (log(2 * pi * rss / n) + 1) + 2 * k * n / (n - k - 1))
}

step_gaussian <- function() AIC(step(lm(y ~ ., d), ~ ., direction = "both", trace = 0))
step_binomial <- function() AIC(step(glm(yes ~ ., binomial, d), ~ ., direction = "both", trace = 0))

if (length(arguments) > 2) source(arguments[3])
times <- c()
repeat {
  start <- Sys.time()
  answer <- get(arguments[1])()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  if (times[1] > 10 || (length(times) > 1 && sum(times[-1]) > 1)) break
}
cat(sprintf("%.12g", c(if (length(times) > 1) median(times[-1]) else times, answer)))
