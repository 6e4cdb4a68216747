"""Every column of some surveys' tables, so that a test meets the names that could be confused.

A name is a float column, unless it ends in ":i" (integer), ":b" (logical), ":s" (text) or ":v"
(a vector). The sources are the data model of DESI's DR1 Milky Way Survey, the schema of SDSS
DR19's spAll, VizieR's I/355 and I/358, the Local Volume Database, and Baumgardt's table of orbits.
"""

import numpy as np
from astropy.table import Table


def _expand(template, *choices):
    return " ".join(template.format(choice) for choice in choices)


_TARGET = "REF_ID:i REF_CAT:s TARGET_RA TARGET_DEC TARGETID:i"
DESI = {
    "RVTAB": f"""VRAD VRAD_ERR VRAD_SKEW VRAD_KURT {_expand("{0} {0}_ERR", "LOGG", "TEFF")}
        ALPHAFE FEH ALPHAFE_ERR FEH_ERR VSINI {_expand("CHISQ_{0} CHISQ_C_{0}", "TOT", *"BRZ")}
        RVS_WARN:i {_TARGET} SN_B SN_R SN_Z SUCCESS:b HEALPIX:i RR_Z RR_SPECTYPE:s SURVEY:s
        PROGRAM:s PRIMARY:b""",
    "SPTAB": f"""SUCCESS:i {_TARGET} SRCFILE:s BESTGRID:s TEFF LOGG FEH ALPHAFE LOG10MICRO PARAM:v
        COVAR:v ELEM:v ELEM_ERR:v CHISQ_TOT SNR_MED RV_ADOP RV_ERR HEALPIX:i""",
    "FIBERMAP": f"""{_TARGET} COADD_FIBERSTATUS:i PMRA PMDEC REF_EPOCH FA_TARGET:i FA_TYPE:i
        OBJTYPE:s SUBPRIORITY OBSCONDITIONS:i RELEASE:i BRICKNAME:s BRICKID:i BRICK_OBJID:i
        MORPHTYPE:s EBV {_expand("FLUX_{0} FLUX_IVAR_{0}", *"GRZ", "W1", "W2")}
        {_expand("FIBERFLUX_{0} FIBERTOTFLUX_{0}", *"GRZ")} MASKBITS:i SERSIC SHAPE_R SHAPE_E1
        SHAPE_E2 {_expand("GAIA_PHOT_{}_MEAN_MAG", "G", "BP", "RP")} PARALLAX PHOTSYS:s
        PRIORITY_INIT:i NUMOBS_INIT:i CMX_TARGET:i PLATE_RA PLATE_DEC COADD_NUMEXP:i COADD_EXPTIME
        COADD_NUMNIGHT:i COADD_NUMTILE:i {_expand("MEAN_DELTA_{0} RMS_DELTA_{0}", *"XY")}
        {_expand("MEAN_FIBER_{0} STD_FIBER_{0}", "RA", "DEC")} MEAN_PSF_TO_FIBER_SPECFLUX """
    + _expand(
        "{0}DESI_TARGET:i {0}BGS_TARGET:i {0}MWS_TARGET:i {0}SCND_TARGET:i",
        *("", "SV1_", "SV2_", "SV3_"),
    ),
    "SCORES": "TARGETID:i "
    + _expand("INTEG_COADD_FLUX_{0} MEDIAN_COADD_FLUX_{0} MEDIAN_COADD_SNR_{0} ", *"BRZ")
    + _expand(
        "TSNR2_{0} TSNR2_{0}_B TSNR2_{0}_R TSNR2_{0}_Z",
        *("GPBDARK", "ELG", "GPBBRIGHT", "LYA", "BGS", "GPBBACKUP", "QSO", "LRG"),
    ),
    "GAIA": f"""SOLUTION_ID:i DESIGNATION:s SOURCE_ID:i RANDOM_INDEX:i REF_EPOCH
        {_expand("{0} {0}_ERROR", "RA", "DEC", "PARALLAX", "PMRA", "PMDEC", "PSEUDOCOLOUR")}
        PARALLAX_OVER_ERROR PM RA_DEC_CORR RA_PARALLAX_CORR DEC_PARALLAX_CORR PMRA_PMDEC_CORR
        {_expand("{0}_PMRA_CORR {0}_PMDEC_CORR", "RA", "DEC", "PARALLAX")}
        {_expand("ASTROMETRIC_N_{}:i", "OBS_AL", "OBS_AC", "GOOD_OBS_AL", "BAD_OBS_AL")}
        {_expand("ASTROMETRIC_{}", "GOF_AL", "CHI2_AL", "EXCESS_NOISE", "EXCESS_NOISE_SIG")}
        ASTROMETRIC_PARAMS_SOLVED:i ASTROMETRIC_PRIMARY_FLAG:b NU_EFF_USED_IN_ASTROMETRY
        {_expand("{}_PSEUDOCOLOUR_CORR", "RA", "DEC", "PARALLAX", "PMRA", "PMDEC")}
        ASTROMETRIC_MATCHED_TRANSITS:i VISIBILITY_PERIODS_USED:i ASTROMETRIC_SIGMA5D_MAX
        MATCHED_TRANSITS:i NEW_MATCHED_TRANSITS:i MATCHED_TRANSITS_REMOVED:i
        IPD_GOF_HARMONIC_AMPLITUDE IPD_GOF_HARMONIC_PHASE IPD_FRAC_MULTI_PEAK:i IPD_FRAC_ODD_WIN:i
        RUWE {_expand("SCAN_DIRECTION_STRENGTH_K{0} SCAN_DIRECTION_MEAN_K{0}", 1, 2, 3, 4)}
        DUPLICATED_SOURCE:b {_expand("PHOT_{0}_N_OBS:i PHOT_{0}_MEAN_MAG", "G", "BP", "RP")}
        {_expand("PHOT_{0}_MEAN_FLUX PHOT_{0}_MEAN_FLUX_ERROR", "G", "BP", "RP")}
        {_expand("PHOT_{}_MEAN_FLUX_OVER_ERROR", "G", "BP", "RP")} PHOT_BP_RP_EXCESS_FACTOR
        {_expand("PHOT_{0}_N_CONTAMINATED_TRANSITS:i PHOT_{0}_N_BLENDED_TRANSITS:i", "BP", "RP")}
        PHOT_PROC_MODE:i BP_RP BP_G G_RP RADIAL_VELOCITY RADIAL_VELOCITY_ERROR RV_METHOD_USED:i
        RV_NB_TRANSITS:i RV_NB_DEBLENDED_TRANSITS:i RV_VISIBILITY_PERIODS_USED:i
        RV_EXPECTED_SIG_TO_NOISE RV_RENORMALISED_GOF RV_CHISQ_PVALUE RV_TIME_DURATION
        RV_AMPLITUDE_ROBUST RV_TEMPLATE_TEFF RV_TEMPLATE_LOGG RV_TEMPLATE_FE_H RV_ATM_PARAM_ORIGIN:i
        {_expand("{0} {0}_ERROR {0}_NB_TRANSITS:i", "VBROAD", "GRVS_MAG")} RVS_SPEC_SIG_TO_NOISE
        PHOT_VARIABLE_FLAG:s L B ECL_LON ECL_LAT IN_QSO_CANDIDATES:b IN_GALAXY_CANDIDATES:b
        NON_SINGLE_STAR:i HAS_XP_CONTINUOUS:b HAS_XP_SAMPLED:b HAS_RVS:b HAS_EPOCH_PHOTOMETRY:b
        HAS_EPOCH_RV:b HAS_MCMC_GSPPHOT:b HAS_MCMC_MSC:b IN_ANDROMEDA_SURVEY:b
        {_expand("CLASSPROB_DSC_COMBMOD_{}", "QUASAR", "GALAXY", "STAR")} LIBNAME_GSPPHOT:s EBV """
    + _expand(
        "{0}_GSPPHOT {0}_GSPPHOT_LOWER {0}_GSPPHOT_UPPER",
        *("TEFF", "LOGG", "MH", "DISTANCE", "AZERO", "AG", "EBPMINRP"),
    ),
}

SPALL = f"""FIELD:i MJD:i OBS:s MJD_FINAL MJD_LIST:s TAI_LIST:s RUN2D:s RUN1D:s DESIGNS:s CONFIGS:s
    NEXP:i EXPTIME TARGET_INDEX:i FIBERID_LIST:s SPEC_FILE:s PROGRAMNAME:s SURVEY:s CADENCE:s
    FIRSTCARTON:s CARTON_TO_TARGET_PK:s OBJTYPE:s CATALOGID:i CATALOGID_V0:i CATALOGID_V0P5:i
    SDSS_ID:i SPECOBJID:s CALIBFLUX:v CALIBFLUX_IVAR:v OPTICAL_PROV:s MAG:v PSFMAG:v FIBER2MAG:v
    CATDB_MAG:v GAIA_G_MAG GRI_GAIA_TRANSFORM:i BP_MAG RP_MAG GAIA_ID:i WISE_MAG:v TWOMASS_MAG:v
    GUVCAT_MAG:v EBV EBV_TYPE:s FIBER_RA FIBER_DEC PLUG_RA PLUG_DEC RACAT DECCAT COORD_EPOCH PMRA
    PMDEC PARALLAX RA_LIST:s DEC_LIST:s DELTA_RA_LIST:s DELTA_DEC_LIST:s FIBER_OFFSET:i XFOCAL:s
    YFOCAL:s ZOFFSET LAMBDA_EFF BLUEFIBER:i HEALPIX:i HEALPIXGRP:i HEALPIX_PATH:s FIELDQUALITY:s
    EXP_DISP_MED FIELDSN2 {_expand("FIELDSNR2{0}_LIST:s SPEC1_{0} SPEC2_{0}", *"GRI")} SN_MEDIAN:v
    SN_MEDIAN_ALL AIRMASS SEEING20 SEEING50 SEEING80 MOON_DIST:s MOON_PHASE:s ASSIGNED:s ON_TARGET:s
    VALID:s DECOLLIDED:s ANYANDMASK:i ANYORMASK:i SPECPRIMARY:i SPECBOSS:i BOSS_SPECOBJ_ID:i
    NSPECOBS:i SPECTROFLUX:v SPECTROFLUX_IVAR:v SPECTROSYNFLUX:v SPECTROSYNFLUX_IVAR:v
    SPECTROSKYFLUX:v WAVEMIN WAVEMAX WCOVERAGE RCHI2 DOF:i TFILE:s TCOLUMN:v NPOLY:i THETA:v VDISP
    VDISP_ERR VDISPZ VDISPZ_ERR VDISPCHI2 VDISPNPIX VDISPDOF:i CHI68P FRACNSIGMA:v FRACNSIGHI:v
    FRACNSIGLO:v ZNUM_NOQSO:i XCSAO_RXC
    {_expand("CLASS{0}:s SUBCLASS{0}:s Z{0} Z_ERR{0} ZWARNING{0}:i RCHI2DIFF{0}", "", "_NOQSO")}
    {_expand("XCSAO_{0} XCSAO_E{0}", "RV", "TEFF", "LOGG", "FEH")}"""

# Without the columns on the cross-matches with other catalogs.
VIZIER_GAIA = f"""DR3Name:s RA_ICRS DE_ICRS SolID:i Source:i RandomI:i e_RA_ICRS e_DE_ICRS RPlx PM
    {_expand("{0} e_{0}", "Plx", "pmRA", "pmDE", "pscol", "RV", "Vbroad", "GRVSmag")}
    RADEcor RAPlxcor DEPlxcor {_expand("{0}pmRAcor {0}pmDEcor", "RA", "DE", "Plx")} pmRApmDEcor
    NAL:i NAC:i NgAL:i NbAL:i gofAL chi2AL epsi sepsi Solved:i APF:i nueff
    {_expand("{}pscolCorr", "RA", "DE", "Plx", "pmRA", "pmDE")} MatchObsA:i Nper:i amax MatchObs:i
    NewMatchObs:i MatchObsrm:i IPDgofha IPDgofhp IPDfmp:i IPDfow:i RUWE Dup:i
    {_expand("SDSk{0} SDMk{0}", 1, 2, 3, 4)}
    {_expand("o_{0}mag:i F{0} e_F{0} RF{0} {0}mag e_{0}mag", "G", "BP", "RP")} E(BP/RP)
    NBPcont:i NBPblend:i NRPcont:i NRPblend:i Mode:i BP-RP BP-G G-RP n_RV:i o_RV:i o_RVd:i RVNper:i
    RVS/N RVgof RVchi2 RVTdur RVamp RVtempTeff RVtemplogg RVtemp[Fe/H] Vatmparam:i o_Vbroad:i
    o_GRVSmag:i RVSS/N VarFlag:s GLON GLAT ELON ELAT QSO:i Gal:i NSS:i XPcont:i XPsamp:i RVS:i
    EpochPh:i EpochRV:i MCMCGSP:i MCMCMSC:i And:i PQSO PGal PSS Lib:s RAJ2000 DEJ2000 e_RAJ2000
    e_DEJ2000 RADEcorJ2000
    {_expand("{0} b_{0} B_{0}", "Teff", "logg", "[Fe/H]", "Dist", "A0", "AG", "E(BP-RP)")}"""

VIZIER_RR_LYRAE = "SolID:i Source:i Class:s RA_ICRS DE_ICRS NclEpG:i NclEpRV:i " + _expand(
    "{0} e_{0}",
    *("PF", "P1O", "EpochG", "EpochBP", "EpochRP", "EpochRV", "Gmagavg", "BPmagavg", "RPmagavg"),
    *("RVavg", "ptpG", "ptpBP", "ptpRP", "ptpRV", "[M/H]", "R21G", "R31G", "phi21G", "phi31G"),
    "AG",
)

LOCAL_VOLUME = (
    """key:s ra dec name:s host:s confirmed_real:i confirmed_dwarf:i ellipticity_ul vlos_sigma_ul
    flux_HI_ul rhalf_physical rhalf_sph_physical surface_brightness_rhalf mass_HI mass_HI_ul
    metallicity_type:s ll bb ref_structure:s ref_distance:s ref_vlos:s ref_proper_motion:s """
) + _expand(
    "{0} {0}_em {0}_ep",
    *("rhalf", "position_angle", "ellipticity", "distance_modulus", "apparent_magnitude_v"),
    *("vlos_systemic", "vlos_sigma", "pmra", "pmdec", "metallicity_spectroscopic", "rcore"),
    *("metallicity_spectroscopic_sigma", "rking", "rad_sersic", "n_sersic", "age", "flux_HI"),
    *("metallicity_photometric", "M_V", "distance", "metallicity"),
)

BAUMGARDT = """Cluster:s RA DEC l b Rsun ERsun R_GC <RV> ERV mualpha er1 mu_delta er2 rhopmrade X DX
    Y DY Z DZ U DU V DV W DW RPERI er3 RAPO er4"""


def build_table(model, row_count, values):
    """A table with every column of `model`. Those that `values` lacks hold arbitrary values."""
    rng = np.random.default_rng(0)
    table = Table()
    for entry in model.split():
        name, _, kind = entry.partition(":")
        table[name] = {
            "": rng.uniform(1.5, 2.5, row_count),
            "i": np.zeros(row_count, int),
            "b": np.ones(row_count, bool),
            "s": ["text"] * row_count,
            "v": np.ones((row_count, 5)),
        }[kind]
    for name, cells in values.items():
        assert name in table.colnames, name
        table[name] = np.broadcast_to(cells, row_count).copy()
    return table
