# Rscript mixed.R FOLDER [DATA ...] fills in k and the log-likelihoods of mixed.csv, from the data
# sets in FOLDER. Run it with `make r-values`. Needs glmmTMB, lme4 and ordinal, whose clmm stands in
# for glmmTMB where the response is ordinal.

arguments <- commandArgs(TRUE)
models <- read.csv("mixed.csv")
attempt <- function(fit) tryCatch(suppressMessages(suppressWarnings(fit)), error = function(e) NULL)

for (i in which(length(arguments) == 1 | models$data %in% arguments)) {
  m <- models[i, ]
  d <- read.csv(file.path(arguments[1], paste0(m$data, ".csv")), na.strings = "")
  f <- as.formula(m$formula)
  bars <- lme4::findbars(f)
  numbers <- c(all.vars(lme4::nobars(f)), unlist(lapply(bars, function(bar) all.vars(bar[[2]]))))
  for (name in setdiff(all.vars(f), numbers)) d[[name]] <- factor(d[[name]])
  d$response <- unclass(eval(f[[2]], d)) + 0
  f[[2]] <- quote(response)
  lme4 <- NULL
  if (m$family == "ordinal") {
    d$response <- factor(d$response)
    first <- ordinal::clmm(f, data = d)
    loglik <- logLik(first)
  } else {
    renamed <- c(gamma = "Gamma", student_t = "t_family", beta = "beta_family")
    make <- get(c(renamed, setNames(m$family, m$family))[[m$family]], asNamespace("glmmTMB"))
    family <- if (m$link == "") make() else make(m$link)
    zeros <- as.formula(if (m$zeros == "") "~ 0" else m$zeros)
    first <- attempt(glmmTMB::glmmTMB(f, d, family, ziformula = zeros))
    loglik <- -first$fit$objective
    if (m$family == "gaussian") lme4 <- attempt(lme4::lmer(f, d, REML = FALSE))
    if (m$family %in% c("binomial", "poisson") && m$zeros == "") {
      lme4 <- attempt(lme4::glmer(f, d, family))
    }
  }
  models$k[i] <- attr(logLik(if (is.null(lme4)) first else lme4), "df")
  models$glmmTMB[i] <- round(loglik, 5)
  models$lme4[i] <- if (is.null(lme4)) NA else round(logLik(lme4), 5)
}
write.csv(models, "mixed.csv", row.names = FALSE, na = "")
