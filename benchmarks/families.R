# Each peer fits some rows, and gives its log-likelihood and a function of other rows' log densities.
right <- grep("^x", names(d), value = TRUE)
design <- function(rows) cbind(1, as.matrix(rows[right]))

tmb <- function(family, density, left = "y") function(rows) {
  m <- glmmTMB::glmmTMB(reformulate(right, str2lang(left)), rows, family(), se = FALSE)
  b <- glmmTMB::fixef(m)$cond
  list(-m$fit$objective, function(new) density(new, drop(design(new) %*% b), sigma(m), glmmTMB::family_params(m)))
}

cumulative <- function(thresholds, b) function(new) {
  ends <- c(-Inf, thresholds, Inf)
  eta <- drop(as.matrix(new[right]) %*% b)
  log(plogis(ends[new$y + 1] - eta) - plogis(ends[new$y] - eta))
}

peers <- list(
  nbinom1 = tmb(glmmTMB::nbinom1, function(new, eta, phi, other) {
    dnbinom(new$y, mu = exp(eta), size = exp(eta) / phi, log = TRUE)
  }),
  betabinomial = tmb(glmmTMB::betabinomial, function(new, eta, phi, other) {
    a <- plogis(eta) * phi
    lchoose(new$n, new$y) + lbeta(a + new$y, phi - a + new$n - new$y) - lbeta(a, phi - a)
  }, "cbind(y, n - y)"),
  tweedie = tmb(glmmTMB::tweedie, function(new, eta, phi, power) {
    mgcv::ldTweedie(new$y, exp(eta), p = power, phi = phi)[, 1]
  }),
  t = tmb(glmmTMB::t_family, function(new, eta, sigma, df) {
    dt((new$y - eta) / sigma, df, log = TRUE) - log(sigma)
  }),
  beta = function(rows) {
    m <- betareg::betareg(reformulate(right, "y"), rows)
    phi <- m$coefficients$precision
    list(m$loglik, function(new) {
      a <- plogis(drop(design(new) %*% m$coefficients$mean)) * phi
      dbeta(new$y, a, phi - a, log = TRUE)
    })
  },
  clm = function(rows) {
    m <- ordinal::clm(reformulate(right, "factor(y)"), data = rows)
    list(m$logLik, cumulative(m$alpha, m$beta))
  },
  polr = function(rows) {
    m <- MASS::polr(reformulate(right, "factor(y)"), rows)
    list(-m$deviance / 2, cumulative(m$zeta, coef(m)))
  },
  multinom = function(rows) {
    m <- nnet::multinom(reformulate(right, "factor(y)"), rows, trace = FALSE)
    list(-m$deviance / 2, function(new) {
      odds <- exp(cbind(0, design(new) %*% t(coef(m))))
      log(odds[cbind(seq_len(nrow(new)), new$y + 1)] / rowSums(odds))
    })
  }
)

for (name in names(peers)) local({
  peer <- peers[[name]]
  assign(paste0("fit_", name), function() peer(d)[[1]], globalenv())
  assign(paste0("cv_", name), function() mean_loss(function(train, test) -peer(train)[[2]](test)), globalenv())
})
