# One candidate, fitted by R's own packages. Each function takes the arguments of the nbselect
# constructor of its name, and gives: the coefficients with their standard errors, k, and the
# mean and log density of any rows, at the maximum-likelihood dispersion.

tight <- glm.control(epsilon = 1e-13, maxit = 200)

left_side <- function(spec, rows) eval(as.formula(spec$formula)[[2]], rows)

weights_of <- function(spec, rows) {
  if (is.null(spec$weights)) rep(1, nrow(rows)) else rows[[spec$weights]]
}

least_squares <- function(model, spec, data) {
  variance <- deviance(model) / nrow(data)
  left <- as.formula(spec$formula)[[2]]
  location <- function(rows) as.vector(suppressWarnings(predict(model, rows)))
  list(
    estimate = coef(model),
    se = sqrt(diag(vcov(model))),
    k = length(coef(model)) + 1,
    mean = if (is.name(left)) location,
    log_density = function(rows) {
      jacobian <- abs(eval(D(left, all.vars(left)), rows))
      sd <- sqrt(variance / weights_of(spec, rows))
      dnorm(left_side(spec, rows), location(rows), sd, log = TRUE) + log(jacobian)
    }
  )
}

fit_lm <- function(spec, data) {
  model <- do.call(lm, list(as.formula(spec$formula), data, weights = weights_of(spec, data)))
  least_squares(model, spec, data)
}

fit_nls <- function(spec, data) {
  # predict() would take the median of the new rows.
  frozen <- sub("median(conc)", median(data$conc), spec$formula, fixed = TRUE)
  control <- nls.control(tol = 1e-7, maxiter = 200, nDcentral = TRUE)
  least_squares(nls(as.formula(frozen), data, spec$start, control), spec, data)
}

# betareg's own standard errors come from the expected information.
observed_covariance <- function(model) {
  design <- model.matrix(model)
  loglik <- function(p) {
    mu <- model$link$mean$linkinv(design %*% head(p, -1))
    sum(dbeta(model$y, mu * tail(p, 1), (1 - mu) * tail(p, 1), log = TRUE))
  }
  solve(-numDeriv::hessian(loglik, coef(model)))
}

fit_glm <- function(spec, data) {
  formula <- as.formula(spec$formula)
  model <- switch(spec$family,
    negative_binomial = MASS::glm.nb(formula, data, control = glm.control(1e-11, 200)),
    beta = betareg::betareg(formula, data, link = spec$link),
    gamma = glm(formula, Gamma(spec$link), data, control = tight),
    inverse_gaussian = glm(formula, inverse.gaussian(spec$link), data, control = tight),
    glm(formula, do.call(spec$family, list(spec$link)), data, control = tight)
  )
  # logLik() takes the gamma's dispersion from the deviance, which is not the maximum.
  nuisance <- switch(spec$family,
    gaussian = ,
    inverse_gaussian = deviance(model) / nrow(data),
    gamma = MASS::gamma.shape(model, eps.max = 1e-10, it.lim = 50)$alpha,
    negative_binomial = model$theta,
    beta = unname(coef(model, "precision"))
  )
  estimate <- if (spec$family == "beta") coef(model, "mean") else coef(model)
  covariance <- if (spec$family == "beta") observed_covariance(model) else vcov(model)
  mean <- function(rows) as.vector(predict(model, rows, type = "response"))
  list(
    estimate = estimate,
    se = setNames(sqrt(diag(covariance))[seq_along(estimate)], names(estimate)),
    k = length(estimate) + length(nuisance),
    mean = if (!is.matrix(left_side(spec, data))) mean,
    log_density = function(rows) {
      y <- left_side(spec, rows)
      mu <- mean(rows)
      switch(spec$family,
        gaussian = dnorm(y, mu, sqrt(nuisance), log = TRUE),
        binomial = dbinom(cbind(y)[, 1], if (is.matrix(y)) rowSums(y) else 1, mu, log = TRUE),
        poisson = dpois(y, mu, log = TRUE),
        negative_binomial = dnbinom(y, size = nuisance, mu = mu, log = TRUE),
        gamma = dgamma(y, nuisance, nuisance / mu, log = TRUE),
        inverse_gaussian = statmod::dinvgauss(y, mu, dispersion = nuisance, log = TRUE),
        beta = dbeta(y, mu * nuisance, (1 - mu) * nuisance, log = TRUE)
      )
    }
  )
}

censored <- function(spec, density, distribution) {
  function(rows) {
    y <- left_side(spec, rows)
    time <- y[, "time"]
    log(ifelse(y[, "status"] == 1, density(time, rows), 1 - distribution(time, rows)))
  }
}

fit_aft <- function(spec, data) {
  if (spec$dist %in% c("gamma", "gengamma")) {
    return(fit_flexsurv(spec, data))
  }
  model <- survreg(as.formula(spec$formula), data, dist = spec$dist, rel.tolerance = 1e-13)
  at <- function(f) {
    function(time, rows) f(time, predict(model, rows, type = "lp"), model$scale, spec$dist)
  }
  list(
    estimate = coef(model),
    se = sqrt(diag(vcov(model)))[names(coef(model))],
    k = model$df,
    log_density = censored(spec, at(dsurvreg), at(psurvreg))
  )
}

# flexsurv has no intercept of the same meaning, and puts the gamma's slopes on the log rate.
fit_flexsurv <- function(spec, data) {
  formula <- as.formula(spec$formula)
  search <- function(...) flexsurv::flexsurvreg(formula, data = data, dist = spec$dist, ...)
  # Its default steps are too coarse to reach the maximum, so it goes on in standard errors.
  rough <- search()
  control <- list(reltol = 1e-15, parscale = rough$res.t[, "se"])
  model <- search(inits = rough$res[, "est"], control = control)
  p <- model$res[, "est"]
  slopes <- p[model$covpars]
  shift <- function(rows) drop(model.matrix(formula, rows)[, -1, drop = FALSE] %*% slopes)
  at <- function(gamma, gengamma) {
    function(time, rows) {
      if (spec$dist == "gamma") {
        gamma(time, p["shape"], p["rate"] * exp(shift(rows)))
      } else {
        gengamma(time, p["mu"] + shift(rows), p["sigma"], p["Q"])
      }
    }
  }
  list(
    estimate = if (spec$dist == "gamma") -slopes else slopes,
    se = model$res[model$covpars, "se"],
    k = model$npars,
    log_density = censored(spec, at(dgamma, flexsurv::dgengamma), at(pgamma, flexsurv::pgengamma))
  )
}

fit <- function(spec, data) match.fun(paste0("fit_", spec$kind))(spec, data)
