# The peers of parts.py. Each gives the mean held-out log loss.

of_zeros <- function(fit) mean_loss(function(train, test) {
  m <- fit(art ~ fem + ment | ment, train, dist = "negbin")
  -log(predict(m, test, type = "prob", at = 0:max(d$art))[cbind(seq_len(nrow(test)), test$art + 1)])
})

inflated <- function() {
  load("pscl")
  of_zeros(zeroinfl)
}

with_hurdle <- function() {
  load("pscl")
  of_zeros(hurdle)
}

dispersed_counts <- function() {
  load("glmmTMB")
  mean_loss(function(train, test) {
    b <- fixef(glmmTMB(art ~ fem + ment, train, nbinom2, dispformula = ~fem, se = FALSE))
    mean <- exp(model.matrix(~ fem + ment, test) %*% b$cond)
    -dnbinom(test$art, exp(model.matrix(~fem, test) %*% b$disp), mu = mean, log = TRUE)
  })
}

dispersed_line <- function() {
  load("nlme")
  mean_loss(function(train, test) {
    m <- gls(weight ~ Time, train, weights = varExp(form = ~Time), method = "ML",
             control = glsControl(apVar = FALSE))
    sd <- m$sigma * exp(coef(m$modelStruct$varStruct, unconstrained = FALSE) * test$Time)
    -dnorm(test$weight, predict(m, test), sd, log = TRUE)
  })
}

dispersed_beta <- function() {
  load("betareg")
  mean_loss(function(train, test) {
    m <- betareg(accuracy ~ dyslexia * iq | dyslexia + iq, train)
    mean <- predict(m, test)
    phi <- predict(m, test, type = "precision")
    -dbeta(test$accuracy, mean * phi, (1 - mean) * phi, log = TRUE)
  })
}
