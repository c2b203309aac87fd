# The peers of mixed.py. Cross-validation gives the mean squared error in new groups.

sleep <- function() {
  load("lme4")
  sapply(c("(1 | Subject)", "Days + (1 | Subject)", "Days + (Days | Subject)"), function(terms) {
    f <- as.formula(paste("Reaction ~", terms))
    mean_loss(function(train, test) {
      b <- fixef(suppressMessages(lmer(f, train, REML = FALSE,
                                       control = lmerControl(calc.derivs = FALSE))))
      (test$Reaction - b[1] - c(b, 0)[2] * test$Days)^2
    })
  })
}

by_site <- function(family, zeros = ~0) {
  load("glmmTMB")
  x <- model.matrix(~ spp + mined, d)
  mean_loss(function(train, test) {
    m <- glmmTMB(count ~ spp + mined + (1 | site), train, family, ziformula = zeros, se = FALSE)
    b <- fixef(m)
    own <- x[rownames(test), ]
    present <- if (length(b$zi)) plogis(-own[, names(b$zi)] %*% b$zi) else 1
    (test$count - present * exp(own %*% b$cond + VarCorr(m)$cond$site[1] / 2))^2
  })
}
salamanders <- function() c(by_site("poisson"), by_site("nbinom2"))
inflated_salamanders <- function() by_site("poisson", ~mined)

patchy_salamanders <- function() {
  load("glmmTMB")
  x <- model.matrix(~ spp + mined, d)
  z <- seq(-6, 6, 0.5)
  mean_loss(function(train, test) {
    m <- glmmTMB(count ~ spp + mined + (1 | site), train, poisson, ziformula = ~., se = FALSE)
    b <- fixef(m)
    variances <- VarCorr(m)
    own <- x[rownames(test), ]
    logits <- outer(drop(own %*% b$zi), sqrt(variances$zi$site[1]) * z, "+")
    present <- plogis(-logits) %*% dnorm(z) / sum(dnorm(z))
    (test$count - present * exp(own %*% b$cond + variances$cond$site[1] / 2))^2
  })
}

dredge_salamanders <- function() {
  load("glmmTMB")
  load("MuMIn")
  m <- glmmTMB(count ~ spp + mined * cover + DOY + I(DOY^2) + (1 | site), d, nbinom2,
               na.action = na.fail)
  suppressMessages(dredge(m))$AICc
}

lecturers <- function() {
  load("lme4")
  logLik(lmer(y ~ service + (1 | s) + (1 | d) + (1 | dept), d, REML = FALSE,
              control = lmerControl(calc.derivs = FALSE)))
}

motorcycle <- function() {
  load("mgcv")
  mean_loss(function(train, test) {
    (test$accel - predict(gam(accel ~ s(times, k = 20), data = train, method = "ML"), test))^2
  })
}
